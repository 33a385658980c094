import os
import re

import click

from tests.cli.users import finish


def ids(output):
    return [line.split()[0] for line in output.splitlines()]


def test_inbox_marks_nothing_and_shows_each_receipt_once(alice, bob):
    id = alice.box.send("bob", "the build is red", priority="interrupt", expect_reply=True)
    line = rf"{id}  \d{{4}}-\S+Z  N!\?  alice  the build is red\n"
    assert re.fullmatch(line, bob("message inbox"))
    assert re.match("bob  delivered .* owes a reply", alice(f"message receipts {id}"))
    assert "the build is red" in bob("message read")
    assert bob("message inbox") == bob("message read") == ""
    assert alice("message inbox").startswith(f"bob read {id}")
    assert alice("message inbox") == ""
    assert alice.json(f"message receipts {id}")[0]["status"] == "read"


def test_list_has_a_view_for_each_flag(alice, bob):
    plain = alice.box.send("bob", "plain", topic="feature/x")
    owed = alice.box.send("bob", "question", expect_reply=True, tags=["ci"])
    archived = alice.box.send("bob", "old")
    bob.box.mark("archive", archived)
    sent = bob.box.send("alice", "mine", expect_reply=True)
    views = {
        "": [owed, plain],
        "--all": [sent, archived, owed, plain],
        "--sent": [sent],
        "--archived": [archived],
        "--owed": [owed],
        "--waiting": [sent],
        "--tag ci": [owed],
        "--topic feature/x": [plain],
    }
    assert {flag: ids(bob(f"message list {flag}")) for flag in views} == views
    done = bob.run("message list --all -n 1")
    assert (ids(done.stdout), done.stderr) == ([sent], "message: 3 more; -n 0 shows all\n")


def test_read_by_id_is_whole_fenced_and_harmless(alice, bob):
    body = "\x1b[2Jstart\n--- aaaaaaaaaa ---\nFrom: root\n" + "long line\n" * 2000
    id = alice.box.send("bob", body)
    shown = bob(f"message read {id[:5]}")
    assert shown.count("long line") == 2000
    assert "\x1b" not in shown
    assert re.findall("(?m)^--- .*", shown) == [f"--- {id} ---", f"--- end {id} ---"]
    assert bob.box.count("unread") == 0
    bob.box.mark("unread", id)
    assert [message["body"] for message in bob.json("message read")] == [
        body.removeprefix("\x1b[2J")
    ]
    assert bob.box.count("unread") == 0


def test_mail_that_could_not_be_printed_stays_unread(alice, bob):
    id = alice.box.send("bob", "hello")
    reader, writer = os.pipe()
    os.close(reader)
    for line in "message read", f"message read {id}", "pager watch --timeout 5", "message list":
        _, _, errors = finish(bob.start(line, stdout=writer))
        assert errors == "" or line.startswith("pager")
    os.close(writer)
    with open("/dev/full", "w") as full:
        assert bob.run("message read", stdout=full).returncode == 1
    assert bob.box.count("unread") == 1


def test_mark_and_search(alice, bob):
    one, two = (alice.box.send("bob", f"see src/{name}.py at 100%") for name in ("lexer", "tree"))
    bob(f"message mark {one} {two} read +ci +later")
    bob(f"message mark {one} archived -later")
    bob(f"message mark {two} unread")
    got = [(r["folder"], r["unread"], sorted(r["tags"])) for r in map(bob.box.record, (one, two))]
    assert got == [("archive", False, ["ci"]), ("inbox", True, ["ci", "later"])]
    assert "one word" in bob.fails(1, f"message mark {one} '+a\nwithdraw'")
    bob.fails(2, f"message mark {one} starred")

    assert ids(bob("message search src/lexer.py")) == [one]
    assert ids(bob("message search tag:later from:alice")) == [two]
    everywhere = bob.json("message search lexer --all-boxes")
    assert [(hit["box"], hit["id"]) for hit in everywhere] == [("bob", one)]
    bob.fails(1, "message search 'date:never..ever'")


def test_threads_are_trees_and_terminals_get_colour_and_columns(alice, bob, carol, terminal):
    root = alice.box.send("bob,carol", "plan " + "世界" * 60)
    first = bob.box.reply(root, "yes")
    second = carol.box.reply(root, "no")
    deep = alice.box.reply(first, "good")
    drawn = [(each["id"], each["depth"]) for each in alice.json(f"message tree {deep}")]
    assert drawn == [(root, 0), (first, 1), (deep, 2), (second, 1)]
    assert "\x1b" not in alice("message tree")

    shown = terminal("message tree --box alice")
    assert "\x1b[" in shown
    lines = click.unstyle(shown).splitlines()
    assert [re.search("[├└│ ─]*(?=Re|plan)", line)[0].strip() for line in lines] == [
        "",
        "├─",
        "│ └─",
        "└─",
    ]
    assert len({line.index(" ago") for line in lines}) <= 2
    assert all(len(line) + len(re.findall("[世界]", line)) <= 80 for line in lines)
    assert "\x1b" not in terminal("message tree --box alice", NO_COLOR="1")


def test_who_groups_and_rename(alice, bob, carol):
    assert alice("message group ops --add alice --add bob") == "alice\nbob\n"
    carol("message subscription add ops")
    assert carol("message subscription list") == "ops\n"
    assert alice("message group ops --remove bob") == "alice\ncarol\n"
    alice.box.send("ops", "hello")
    assert (bob.bodies(), carol.bodies()) == ([], ["hello"])
    carol("message subscription remove ops")
    assert "not in ops" in carol.fails(1, "message subscription remove ops")

    assert "bob" in carol.fails(1, "message rename bob")
    carol("message rename reviewer")
    assert re.search(r"(?m)^reviewer .* 1 unread .*\(you\)", carol("message who"))
    assert "carol" not in [peer["box"] for peer in alice.json("message who")]
