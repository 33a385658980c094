"""Mail spends no characters of an agent's context that say nothing."""

from tests.support.agent import Agent
from tests.support.tools import cat


def test_nothing_is_said_twice_and_an_attachment_has_its_path(fs):
    agent = Agent(fs, MEMORYFS_BOX="bob").start()
    assert len(agent.briefing.partition("\n\n")[0]) < 1500
    long = "a first line that is too long to be a subject, " * 3
    for text in ("the build is red", f"\n{long}\nand more", "Subject: ci\n\nci is green"):
        fs.send("alice", "bob", text)
    (fs.scratch / "build.log").write_text("the log")
    sent = fs.run("message", "--box", "alice", "send", "bob", "see", "--attach", "build.log")

    # Mail that a tool has shown whole must be recognised, and not be delivered again.
    ids = " ".join(record["id"] for record in fs.records("bob/unread"))
    assert agent.after(f"message read {ids}") == ""
    ids = [record["id"] for record in fs.records("bob/inbox")]
    shown = "".join(cat(fs, f"bob/by-id/{id}/quoted") for id in ids)
    assert [line for line in shown.splitlines() if "Subject" in line] == ["Subject: ci"]
    path = fs / f"bob/by-id/{sent.stdout.strip()}/parts/build.log"
    assert f"\nAttachment: {path}\n" in shown
    assert path.read_text() == "the log"
