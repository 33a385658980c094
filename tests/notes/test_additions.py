"""Versions that store only what was added, and those of large notes."""

import shutil

from memoryfs_cli.client import Box, Notes

START = b"the beginning\r\n" + b"filler words\n" * 300


def stored(fs):
    return sorted((fs.home / "boxes/alice/.Memory/cur").iterdir())


def append(file, text):
    with open(file, "ab") as opened:
        opened.write(text)


def test_appends_cost_what_they_add_and_every_reader_gets_the_whole(fs):
    box, file, texts = Box(str(fs / "alice")), fs / "alice/memory/log", [START]
    file.write_bytes(START)
    for number in range(70):
        line = f"entry{number} café ".encode() * 50 + b"\n"
        append(file, line)
        texts.append(texts[-1] + line)

    def check():
        versions = sorted((fs / "alice/memory/.history/log").iterdir())
        assert [each.read_bytes() for each in versions] == texts
        assert [each.stat().st_size for each in versions] == list(map(len, texts))
        assert file.read_bytes() == texts[-1]
        (hit,) = (fs / "alice/search/beginning entry0 entry69").iterdir()
        assert hit.read_bytes().endswith(b"\n\n" + texts[-1].replace(b"\r", b""))
        assert hit.stat().st_size == len(hit.read_bytes())

    check()
    assert sum(each.stat().st_size for each in stored(fs)) < sum(map(len, texts)) / 5

    fs.unmount()
    stored(fs)[0].rename(f"{stored(fs)[0]}T")  # as a mail reader sets a flag
    shutil.rmtree(fs.home / "state")
    shutil.rmtree(fs.home / "cache")
    fs.mount()
    check()

    done = fs.run("memoryfs", "purge", "--yes", Notes(box).history("log")[5]["id"])
    assert done.returncode == 0, done.stderr
    assert (stored(fs), file.exists()) == ([], False)


def test_a_lost_version_does_not_spoil_later_ones(fs):
    notes = Notes(Box(str(fs / "alice")))
    notes.write("log", START)
    notes.write("log", b"one\n", append=True)
    stored(fs)[0].unlink()
    notes.write("log", b"two\n", append=True)
    latest = max((fs / "alice/memory/.history/log").iterdir())
    assert latest.read_bytes() == START + b"one\ntwo\n"


def test_changes_behind_a_large_save_keep_their_order(fs):
    notes, large = Notes(Box(str(fs / "alice"))), b"0123456789\r\n" * 250_000
    folder = fs / "alice/memory"
    (folder / "a").write_bytes(large)
    (folder / "a").rename(folder / "b")
    (folder / "c").write_bytes(b"small")
    append(folder / "b", b"more")
    (folder / "c").rename(folder / "b")
    texts = [notes.read("b", each["id"]) for each in notes.history("b")]
    assert texts == [large, b"small", large + b"more", b"small"]

    notes.write("synced", large)
    before = stored(fs)
    fs.kill()
    assert before[-1].stat().st_size > len(large)
    fs.mount()
    assert [each["size"] for each in notes.history("synced")] == [len(large)]
