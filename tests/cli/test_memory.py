from concurrent.futures import ThreadPoolExecutor

from memoryfs_cli.client import Notes
from tests.cli.users import script


def test_a_note_from_writing_to_restoring(alice):
    alice("memory write plans/db.md 'use postgres'")
    alice("memory write /memory/plans/db.md", input="use sqlite\n")
    alice("memory write --append memory/plans/db.md 'in WAL mode'")
    assert alice("memory cat plans/db.md") == "use sqlite\nin WAL mode\n"
    assert alice("memory search sqlite").endswith("/memory/plans/db.md\n")

    alice("memory rm plans/db.md")
    assert "no plans/db.md" in alice.fails(1, "memory cat plans/db.md")
    versions = alice.json("memory history plans/db.md")
    assert [version["size"] for version in versions] == [13, 11, 23]
    assert alice(f"memory history plans/db.md {versions[0]['id'][:6]}") == "use postgres\n"


def test_paths_start_at_the_box_and_stay_in_it(fs, alice, bob, terminal):
    bob.box.send("alice", "hello")
    editor = script(fs.scratch / "editor", 'echo edited > "$1"')
    terminal("memory edit a/b.md --box alice", EDITOR=editor)
    assert {"inbox/", "memory/", "status"} <= set(alice("memory ls").split())
    assert alice("memory ls /inbox").endswith(".eml\n")
    assert alice.json("memory ls a/b.md")[0]["size"] == len("edited\n")
    assert "unread: 1" in alice("memory cat /../status")
    whole = alice("memory tree")
    assert "memory/\n  a/\n    b.md\n" in whole
    assert ".eml" not in whole
    alice.fails(1, "memory cat ../bob/status")


def test_bad_input_leaves_a_note_as_it_was(alice, bob):
    alice("memory write plan.md 'keep me'")
    assert "not a note" in alice.fails(1, "memory write /outbox/bob hello")
    assert "not a note" in alice.fails(1, "memory rm ../inbox")
    assert "empty" in alice.fails(1, "memory write plan.md")
    assert "4 MiB" in alice.fails(1, "memory write plan.md", input="x" * (5 << 20))
    assert "no agent session" in alice.fails(2, "memory --project ls")
    assert (alice("memory cat plan.md"), bob.bodies()) == ("keep me\n", [])


def test_writes_at_once_are_never_mixed(alice):
    notes, texts = Notes(alice.box), [str(n) * (50 - n) for n in range(24)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: notes.write("n.md", text), texts))
    versions = [notes.read("n.md", each["id"]).decode() for each in notes.history("n.md")]
    assert sorted(versions) == sorted(texts)
    assert notes.read("n.md").decode() == versions[-1]
