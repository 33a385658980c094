"""The recipe of docs/containers.md, taken from that page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import until
from tests.support.tools import bodies, needs, output, status

REPOSITORY = Path(__file__).parents[2]
RECIPE = re.search(r"(?s)```sh\n(.*?)```", (REPOSITORY / "docs/containers.md").read_text())[1]
INSTALLATION = [
    word
    for folder in (sys.prefix, sys.base_prefix, REPOSITORY / "cli", REPOSITORY / "memoryfs")
    for word in ("--ro-bind", folder, folder)
]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

pytestmark = needs("bwrap", "unshare")


@pytest.fixture(scope="module", autouse=True)
def namespaces():
    if subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]).returncode:
        pytest.skip("needs user namespaces")


def in_bob(fs, script, *options):
    argv = ["sh", "-c", f'{RECIPE}in_box bob "$@"', "-", *options, "sh", "-ec", script]
    return fs.spawn(*argv, stdin=subprocess.PIPE, **PIPES)


def test_the_shell_sends_is_paged_and_reads(fs):
    agent = in_bob(fs, 'echo ready > outbox/alice; page=$(cat doorbell); eval "${page##*: }"')
    until(lambda: status(fs, "bob")["listening"])
    assert bodies(fs, "alice") == ["ready\n"]
    fs.send("alice", "bob", "the task")
    assert "the task" in output(agent)
    assert status(fs, "bob")["unread"] == 0


def test_a_command_learns_the_cause_of_its_refusal(fs):
    said = output(in_bob(fs, "message send alcie hello 2>&1 || true", *INSTALLATION))
    cause = (fs / "bob/errors").read_text().splitlines()[-1].partition(": ")[2]
    assert "kept as drafts/" in cause
    assert cause in said


def test_the_commands_work_on_the_one_box(fs):
    script = """
        pager listen --quiet
        message read
        message reply "$(head -c 10 inbox/.list)" finished
        echo kept | memory write /memory/note
        message search task
        message who
        message group ops --add bob 2>&1 || echo "status $?"
    """
    agent = in_bob(fs, script, *INSTALLATION)
    until(lambda: status(fs, "bob")["listening"] or agent.poll() is not None)
    id = fs.send("alice", "bob", "the task")
    said = output(agent)
    assert said.startswith("1 unread")
    assert re.search(rf"(?ms)^the task$.*^{id} .*^carol .*only one box\nstatus 2$", said)
    assert [body.strip() for body in bodies(fs, "alice")] == ["finished"]
    assert (fs / "bob/memory/note").read_text() == "kept\n"


def test_other_boxes_are_out_of_sight(fs):
    id = fs.send("alice", "carol", "a secret")
    script = f"""
        ls -A .. ../..
        grep -rl secret {fs.home} || true
        ls search/secret
        test ! -e by-id/{id}
        printf 'From: alice\\nTo: carol\\n\\nforged\\n' > outbox/x.eml || true
    """
    assert output(in_bob(fs, script)).split() == ["..:", "bob", "../..:", "mnt"]
    assert bodies(fs, "carol") == ["a secret"]


def test_a_signal_ends_a_wait_in_another_pid_namespace(fs):
    assert output(in_bob(fs, "timeout 0.2 cat doorbell || echo $?")) == "124\n"


def test_a_bind_follows_a_rename_and_fails_loudly_after_a_remount(fs):
    script = """
        echo started; read _; echo renamed > outbox/alice
        read _; cat next 2>&1 || message inbox 2>&1 || echo "status $?"
    """
    agent = in_bob(fs, script, *INSTALLATION)
    assert agent.stdout.readline() == "started\n"
    (fs / "bob").rename(fs / "robert")
    print(file=agent.stdin, flush=True)
    assert until(lambda: fs.records("alice/inbox"))[0]["from"] == "robert"
    fs.unmount()
    fs.mount()
    print(file=agent.stdin, flush=True)
    assert re.search(r"(?s)not connected.*bind it again\nstatus 2", output(agent))


@pytest.mark.parametrize(
    ("mount", "bind_box", "box"),
    [("post/mnt", "true", "post/mnt/bob"), ("mnt", "mount --bind mnt/bob post/box", "post/box")],
)
def test_a_bind_of_a_shared_folder_above_survives_a_remount(fs, mount, bind_box, box):
    fs.unmount()
    script = f"""
        {RECIPE}
        mkdir -p post/box; mkfifo post/turn
        mount --bind post post; mount --make-shared post
        trap 'memoryfs unmount' EXIT
        memoryfs mount; {bind_box}
        in_box bob --bind "$PWD/post" /post sh -ec '
            echo before > /{box}/outbox/alice; : > /post/turn
            : < /post/turn; echo after > /{box}/outbox/alice' &
        : < post/turn
        memoryfs unmount; umount -lq post/box || true
        memoryfs mount; {bind_box}
        : > post/turn; wait $!
    """
    unshare = ["unshare", "--map-root-user", "--mount"]
    done = fs.run(*unshare, "sh", "-ec", script, env={"MEMORYFS_MOUNT": fs.scratch / mount})
    assert done.returncode == 0, done.stderr
    fs.mount()
    assert bodies(fs, "alice") == ["before\n", "after\n"]


@pytest.mark.skipif(os.getuid() != 0, reason="needs root, to act as another user")
def test_allow_other_opens_all_that_another_user_can_reach(fs):
    def stranger_reads(mount):
        return fs.run("cat", mount / "bob/next", user=65534, group=65534).stdout

    fs.send("alice", "bob", "a secret")
    fs.scratch.chmod(0o755)
    outside = fs.scratch / "outside"
    cases = [(outside, [], False), (fs.mnt, ["--allow-other"], False)]
    for mount, options, is_exposed in [*cases, (outside, ["--allow-other"], True)]:
        fs.unmount()
        try:
            assert not fs.run("memoryfs", "mount", *options, env={"MEMORYFS_MOUNT": mount}).stderr
            assert ("a secret" in stranger_reads(mount)) == is_exposed
        finally:
            fs.run("memoryfs", "unmount")
