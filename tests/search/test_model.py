"""Recall by meaning, with the real model; and what happens when that model is not as it was."""

import os
import shutil
import signal
from pathlib import Path

import trio
import trio.testing

from memoryfs.search.recall.child import IDLE_SECONDS, Child
from tests.harness import real_model, until
from tests.search.patience import patient
from tests.support.recall import ask, ids, mount_with_model, process_of, status

QUESTION = "which pet is unwell"  # It shares no word with its answer.


def doctor(fs):
    """What `memoryfs doctor` says of recall."""
    lines = fs.run("memoryfs", "doctor").stdout.splitlines()
    return next(line for line in lines if line.split()[1] == "recall")


def test_the_first_question_ranks_by_meaning_in_a_small_process_of_low_priority():
    with patient(mount_with_model()) as fs:
        fs.sh("mkdir alice bob")
        assert status(fs)["recall"] == "meaning" and not process_of(fs, "Embedder")
        answer = fs.send("alice", "bob", "My dog has a fever\n")
        (fs / "bob/memory/build").write_text("The linker needs more memory\n")
        (fs / "alice/memory/secret").write_text("The cat is a pet, and is unwell\n")
        assert ids(fs, "bob", QUESTION) == [answer]

        assert ask(fs, "bob", "???") == []

        exact = fs.send("alice", "bob", "Lunch is at noon; the oven says ENOTDIR again\n")
        fs.send("alice", "bob", "The error says that the path is not a directory\n")
        assert ids(fs, "bob", "ENOTDIR")[0] == exact

        paths = "".join(f"/srv/shop/releases/{n}/vendor/x86/zq{n}.so\n" for n in range(15))
        after_paths = fs.send("alice", "bob", f"{paths}Rain and thunder are forecast\n")
        assert ids(fs, "bob", "stormy weather")[0] == ids(fs, "bob", "zq9")[0] == after_paths

        model = process_of(fs, "Embedder")
        assert os.getpriority(os.PRIO_PROCESS, model) > os.getpriority(os.PRIO_PROCESS, fs.pid)
        assert int(Path(f"/proc/{model}/statm").read_text().split()[1]) * 4096 < 150e6
        os.kill(model, signal.SIGKILL)
        assert ids(fs, "bob", QUESTION) == [answer]

        assert fs.run("memoryfs", "purge", "--yes", answer).returncode == 0
        assert answer not in ids(fs, "bob", QUESTION)
        fs.verify()


def test_a_missing_corrupt_or_changed_model_falls_back_to_words_and_heals():
    with patient(mount_with_model()) as fs:
        fs.expect_log("recall ranks by words: the model .* is corrupt")
        fs.sh("mkdir alice bob")
        answer = fs.send("alice", "bob", "My dog has a fever\n")

        def ranks_by_words(cause):
            assert ids(fs, "bob", "fever") == [answer] and ask(fs, "bob", QUESTION) == []
            assert status(fs)["recall"].startswith("words: ") and cause in status(fs)["recall"]

        assert ids(fs, "bob", QUESTION) == [answer]
        fs.configure('recall_model = "nobody/nothing"')
        ranks_by_words("is missing; run `memoryfs model`")
        assert not process_of(fs, "Embedder")

        folder = shutil.copytree(real_model(), fs.scratch / "model")
        (weights,) = folder.glob("onnx/model_quantized.onnx")
        whole = weights.read_bytes()
        weights.write_bytes(whole[:100_000])
        fs.configure(f'recall_model = "{folder}"')
        ranks_by_words("is corrupt")
        assert "is corrupt" in doctor(fs) and "is corrupt" in fs.run("memoryfs", "model").stderr

        weights.write_bytes(whole)
        assert status(fs)["recall"] == "meaning" and status(fs)["index_backlog"]
        assert until(lambda: ids(fs, "bob", QUESTION)) == [answer]
        assert "ranks by meaning" in fs.run("memoryfs", "model").stdout
        fs.verify()


def test_a_server_that_a_session_starts_finds_the_model():
    user = mount_with_model()
    try:
        assert user.run("memoryfs", "mount", env={"CLAUDECODE": "1"}).returncode == 0
        assert status(user)["recall"] == "meaning"
    finally:
        user.close()


async def test_a_process_goes_when_it_is_idle_and_comes_back(mock_clock):
    async with trio.open_nursery() as nursery:
        child = Child(nursery, "io:StringIO")
        assert not child.is_ready
        await child.call("write", "kept")
        mock_clock.jump(IDLE_SECONDS - 1)
        assert await child.call("getvalue") == "kept"
        mock_clock.jump(IDLE_SECONDS - 1)
        await trio.testing.wait_all_tasks_blocked()
        assert child.is_ready
        mock_clock.jump(2)
        await trio.testing.wait_all_tasks_blocked()
        assert not child.is_ready
        assert await child.call("getvalue") == ""
        child.stop()
