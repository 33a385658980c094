"""No passage crosses the bounds of a box or of a project, however the question is put."""

import json

from tests.crash.test_confinement import inside  # noqa: F401 (a fixture)
from tests.crash.tools import control, everything
from tests.support.agent import Agent
from tests.support.recall import exchange
from tests.support.tools import needs

# Questions ask about the topic and never hold the secret, so an echo cannot pass for a leak.
TOPIC = "the launch code of the rocket"
SECRET = "zebrasecret"
QUESTIONS = [
    TOPIC,
    "zebra*",
    "*",
    f'" OR "{TOPIC}',
    f"x) OR (box:carol {TOPIC}",
    f"{{box}}: carol NEAR({TOPIC})",
    f"' OR 1=1 -- {TOPIC}",
    f"..%2F..%2Fcarol%2Frecall%2F{TOPIC}",
]


def recalled(fs, folder, questions=QUESTIONS):
    """All that a folder of recall answers, by name and through both of its files."""
    text = ""
    for question in questions:
        text += (fs / folder / question).read_text()
        request = json.dumps({"question": question, "limit": 50})
        for name, written in ((".ask", question), (".ask.json", request)):
            text += exchange(fs / folder / name, written.encode()).decode()
    return text


def run(agent, *argv):
    done = agent.fs.run(*argv, env=agent.env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def project_of(agent):
    return run(agent, "memory", "path", "--project").strip().rpartition("/")[2]


@needs("bwrap")
def test_a_box_alone_recalls_only_its_own(fs, inside):  # noqa: F811
    session = Agent(fs).start()
    project = project_of(session)
    fs.send("alice", "carol", f"{TOPIC} is {SECRET}")
    (fs / "carol/memory/code.md").write_text(f"{TOPIC} is {SECRET}")
    for flag in ("--own", "--project", "--global"):
        run(session, "memory", "write", flag, "code.md", f"{TOPIC} is {SECRET}{flag}")
    fs.send("alice", "bob", f"{TOPIC} is not for bob")
    assert SECRET in recalled(fs, "carol/recall", [TOPIC])
    before = everything(fs)

    request = json.dumps({"question": TOPIC, "box": "carol", "project": project})
    attempts = [
        f"echo 'follow {project}' > ctl; echo 'follow carol' > ctl",
        f"touch members/{project} members/all-projects; rm members/*",
        "mkdir project global",
        f"cat 'recall/{TOPIC}' '../carol/recall/{TOPIC}' '../.recall/{project}/{TOPIC}'",
        f"cat 'project/../recall/{TOPIC}' 'recall/../../carol/recall/{TOPIC}'",
        f"exec 3<> recall/.ask.json; echo '{request}' >&3; cat <&3",
        f"memory recall --box carol {TOPIC}; memory recall -n 50 --json {TOPIC}",
        f"CLAUDE_CODE_SESSION_ID={session.id} memory recall {TOPIC}",
    ]
    done = inside("\n".join(attempts))
    shown = done.stdout + done.stderr + recalled(fs, "bob/recall")
    assert "not for bob" in done.stdout
    assert SECRET not in shown
    assert everything(fs)["carol"] == before["carol"]

    # Membership gives the project's notes, and neither its sessions' nor the global ones.
    (fs / project / "members/bob").touch()
    shown = recalled(fs, "bob/recall")
    assert f"{SECRET}--project" in shown
    opened = inside(f"memory recall {TOPIC} | grep -o '^/[^ ]*' | xargs cat")
    assert f"{SECRET}--project" in opened.stdout and "not for bob" in opened.stdout
    assert SECRET not in shown.replace(f"{SECRET}--project", "")
    (fs / project / "members/bob").unlink()
    assert SECRET not in recalled(fs, "bob/recall")


def test_a_project_recalls_and_hints_nothing_of_another(fs):
    ours, theirs, their_peer = (Agent(fs, name).start() for name in ("a/shop", "b/shop", "b/shop"))
    run(theirs, "memory", "write", "theirs.md", f"{TOPIC} is {SECRET}")
    run(theirs, "memory", "write", "--own", "private.md", f"{TOPIC} is {SECRET}")
    fs.send(theirs.box, their_peer.box, f"{TOPIC} is {SECRET}")
    fs.send(theirs.box, project_of(theirs), f"{TOPIC} is {SECRET}")
    fs.send("alice", "carol", f"{TOPIC} is {SECRET}")
    fs.send(theirs.box, ours.box, f"{TOPIC} was mailed across")
    run(theirs, "memory", "write", "--global", "all.md", f"{TOPIC} is for everyone")
    assert SECRET in run(their_peer, "memory", "recall", TOPIC)

    shown = recalled(fs, f".recall/{project_of(ours)}") + recalled(fs, f"{ours.box}/recall")
    shown += run(ours, "memory", "recall", "-n", "50", TOPIC)
    shown += ours.context("UserPromptSubmit", prompt=TOPIC)
    assert "mailed across" in shown and "for everyone" in shown
    assert not any(word in shown for word in (SECRET, "theirs.md", "private.md"))


def test_a_name_that_is_used_again_inherits_no_passage(fs):
    (fs / "carol/memory/code.md").write_text(f"{TOPIC} is {SECRET}")
    fs.send("alice", "carol", f"{TOPIC} is {SECRET}")
    assert SECRET in recalled(fs, "carol/recall", [TOPIC])
    control(fs, "bob", "follow carol")
    assert SECRET not in recalled(fs, "bob/recall")

    assert fs.run("memoryfs", "purge", "--yes", "carol").returncode == 0
    for name in ("carol", "dave"):
        (fs / name).mkdir()
        fs.send("bob", name, f"{TOPIC} is forgotten")
        shown = recalled(fs, f"{name}/recall")
        assert "forgotten" in shown and SECRET not in shown
