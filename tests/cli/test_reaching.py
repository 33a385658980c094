"""A send that succeeds reaches somebody, or says that it does not."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from memoryfs_cli.client import Refused
from tests.cli.users import User, finish
from tests.harness import until
from tests.support.agent import Agent
from tests.support.tools import arrive, bodies, cat, drafts, held, join, outside_mail

LARGE = "a long log line\n" * 150_000


def end(agent):
    agent.crash()
    until(lambda: not (agent.fs / "shop/members" / agent.box).exists())


def rebuild(fs):
    fs.kill()
    shutil.rmtree(fs.home / "cache")
    fs.mount()


@pytest.mark.parametrize("text", ["two\n", LARGE], ids=["small", "large"])
def test_a_key_for_other_recipients_is_refused_and_the_text_kept(fs, alice, bob, carol, text):
    first = alice("message send bob one --key K").strip()
    for to in "carol", "bob,carol", "bob --cc carol":
        error = alice.fails(1, f"message send {to} --key K", input=text)
        assert first in error and "kept as drafts/" in error
    assert [draft.endswith(text.encode()) for draft in drafts(fs, "alice")] == [True] * 3
    assert (bob.bodies(), carol.bodies()) == (["one"], [])


@pytest.mark.parametrize("text", ["one\n", LARGE], ids=["small", "large"])
def test_a_retry_warns_only_if_its_text_differs(fs, alice, bob, text):
    first = alice("message send bob --key K", input=text)
    for options, body, warns in (
        ("", f"{text}more", True),
        ("", text, False),
        ("-s new", text, True),
    ):
        done = alice.run(f"message send BOB --key K {options}", input=body)
        assert (done.returncode, done.stdout) == (0, first)
        assert ("another text" in done.stderr) == warns
    assert bob.bodies() == [text]
    assert len(drafts(fs, "alice")) == 2


def test_of_two_large_sends_at_once_with_one_key_one_is_refused(alice, bob, carol):
    with ThreadPoolExecutor() as pool:
        tries = [pool.submit(alice.box.send, to, LARGE, key="K") for to in ("bob", "carol")]
    assert sorted(isinstance(each.exception(), Refused) for each in tries) == [False, True]
    assert bob.box.count() + carol.box.count() == 1


def test_a_key_belongs_to_one_parent(alice, bob, carol):
    one, two = (alice.box.send("bob,carol", text) for text in ("one", "two"))
    reply = bob.box.reply(one, "yes", key="K")
    assert bob.box.reply(one, "yes", key="K") == reply
    for other in (
        lambda: bob.box.reply(two, "yes", key="K"),
        lambda: bob.box.reply(one, "yes", to_all=True, key="K"),
        lambda: bob.box.send("alice", "yes", key="K"),
        lambda: bob.box.correct(reply, "yes", key="K"),
    ):
        with pytest.raises(Refused, match=reply):
            other()
    to_all = bob.box.reply(two, "all", to_all=True, key="L")
    assert bob.box.reply(two, "all", to_all=True, key="L") == to_all
    fix = alice.box.correct(one, "uno", key="M")
    assert alice.box.correct(one, "uno", key="M") == fix
    assert bob.box.warnings(to_all) == alice.box.warnings(fix) == []
    assert alice.bodies() == ["yes", "all"]


def test_a_retry_is_known_after_renames_and_changes_of_members(fs, alice, bob, carol):
    join(fs, "ops", "bob")
    session = Agent(fs).start()
    sent = {to: alice(f"message send {to} hi --key K{to[-3:]}") for to in ("bob", "ops", "@all")}
    join(fs, "ops", "carol")
    end(session)
    bob("message rename robert")
    alice("message rename alicia")
    alicia = User(fs, "alicia")
    for to, id in sent.items():
        assert alicia(f"message send {to} hi --key K{to[-3:]}") == id
    assert alicia("message send robert hi --key Kbob") == sent["bob"]
    alicia.fails(1, "message send @all hi --key Kbob")
    assert (bodies(fs, "robert"), carol.bodies()) == (["hi", "hi"], [])


def test_mail_to_a_project_with_no_session_goes_to_the_next_one(fs, alice):
    first = Agent(fs).start()
    assert "live session" not in alice.run("message send shop 'for the first'").stderr
    end(first)
    assert "shop has no live session" in alice.run("message send shop 'migrate first'").stderr
    alice.box.withdraw(alice.box.send("shop", "never mind"))
    alice.box.correct(alice.box.send("shop", "use port 1"), "use port 2")
    fs.sh("echo by file > alice/outbox/shop")
    assert "notice: shop has no live session" in cat(fs, "alice/next")
    onlooker = Agent(fs, "blog", MEMORYFS_SUBSCRIBE="shop").start()
    rebuild(fs)

    second = Agent(fs).start()
    assert "Unread: 3" in second.briefing
    assert bodies(fs, second.box) == ["migrate first", "use port 2", "by file\n"]
    assert not any(record["external"] for record in fs.records(f"{second.box}/inbox"))
    end(second)
    rebuild(fs)
    assert len(held(fs, f"{second.box}/unread")) == 3
    assert "Unread: 0" in Agent(fs).start().briefing
    assert held(fs, f"{onlooker.box}/inbox") == []


def test_a_session_can_leave_word_for_its_successor(fs):
    first = Agent(fs).start()
    done = fs.run("message", "send", "shop", "carry on", env=first.env)
    assert "no other live session" in done.stderr
    end(first)
    assert "Unread: 0" in Agent(fs, id=first.id).start().briefing
    assert bodies(fs, Agent(fs).start().box) == ["carry on"]


def test_a_question_to_a_project_is_answered_by_its_next_session(fs, alice):
    end(Agent(fs).start())
    asking = alice.start("message ask shop ready?")
    [question] = until(lambda: alice.box.records("waiting"))
    session = Agent(fs).start()
    fs.send(session.box, f"re:{question['id']}", "ready!")
    assert finish(asking)[0] == 0
    fs.send(session.box, f"re:{alice.box.send('shop', 'sure?', expect_reply=True)}", "sure")
    end(session)
    assert held(fs, "alice/waiting") == held(fs, "shop/owed") == []


def test_the_sender_is_warned_of_a_group_in_which_nobody_reads(fs, alice, bob):
    join(fs, "ops", "alice", "bob")
    assert alice.run("message send ops one").stderr == ""
    for leaver in "bob", "alice":
        (fs / "ops/members" / leaver).unlink()
        assert "ops has no member" in alice.run("message send ops two").stderr


@pytest.mark.parametrize("reader", ["seat", "loop", "loop that starts late"])
def test_a_subscriber_only_gets_copies(fs, alice, carol, reader):
    carol("message subscription add bob")
    loop = "message", "loop", "--box", "bob", "--once", "--", "echo", "8080"
    if reader == "seat":
        Agent(fs, MEMORYFS_BOX="bob").start()
    elif reader == "loop":
        fs.run(*loop)
    question = alice.box.correct(alice.box.send("bob", "host?", expect_reply=True), "port?")
    if reader == "seat":
        assert held(fs, "bob/owed") == held(fs, "alice/waiting") == [question]
        fs.send("bob", f"re:{question}", "8080")
    else:
        fs.run(*loop)
    assert "8080" in alice(f"message wait {question} --timeout 5")
    outside = arrive(fs, "carol", outside_mail(To="bob@memoryfs.invalid", Expect="reply"))
    direct = alice.box.send("bob,carol", "both?", expect_reply=True)
    for _ in range(2):
        assert set(held(fs, "carol/inbox")) == {question, outside, direct}
        assert held(fs, "carol/owed") == held(fs, "alice/waiting") == [direct]
        rebuild(fs)


def test_a_reply_to_outside_mail_goes_to_its_reply_to(fs, alice, bob, carol):
    fs.configure('sendmail = "/bin/true"\nrelay_domains = ["example.org"]\n')
    raw = outside_mail(Reply_To='"List, the" <list@example.org>, desk@example.org')
    question = arrive(fs, "bob", raw)
    reply = bob.box.reply(question, "hello", key="K")
    assert bob.box.record(reply)["to"] == ["list@example.org", "desk@example.org"]
    assert bob.box.reply(question, "hello", key="K") == reply

    with pytest.raises(Refused, match="cannot reach"):
        bob.box.reply(arrive(fs, "bob", outside_mail(Reply_To="x@example.com")), "hello")
    bob.box.reply(fs.send("alice", "x.eml", "To: bob\nReply-To: carol\n\nlocal"), "to alice")
    assert (alice.bodies(), carol.bodies()) == (["to alice"], [])


def test_tools_that_follow_links_finish_as_the_manual_says(fs, alice):
    id = alice.box.send("bob", "needle", expect_reply=True)
    copy = "import shutil, sys; shutil.copytree(*sys.argv[1:3], symlinks=len(sys.argv) > 3)"
    for command in (
        f"grep -R needle alice/by-id/{id}",
        f"cp -rL alice/by-id/{id} ~/one",
        f"python -c '{copy}' alice/by-id/{id} ~/two",
        "grep -R --exclude=doorbell needle alice",
        f"python -c '{copy}' alice ~/three links",
    ):
        fs.sh(f"timeout 20 {command}")
