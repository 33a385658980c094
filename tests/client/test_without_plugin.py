"""Claude Code with the hooks of `install-hook` alone, which stand in for the plugin's monitor."""

from memoryfs.sessions.hook_call import WAKE_PROMPT


def test_mail_wakes_an_idle_session_but_does_not_lift_the_loop_guard(unplugged, fs):
    claude = unplugged
    fs.configure("turn_limit = 1")
    fs.run("memoryfs", "install-hook").check_returncode()
    box = claude.open()
    requests = claude.tell(box)

    for text in ("the build is red", "the tests hang"):
        fs.send("alice", box, text)
        claude.until(lambda text=text: text in requests[-1].text)
        claude.until(lambda: claude.state(box) == "idle")
        assert WAKE_PROMPT in requests[-1].text
        fs.run("message", "--box", box, "send", "alice", "thanks")

    assert "reply loop" in fs.run("message", "--box", box, "send", "alice", "thanks").stderr
    claude.type("/exit")
    claude.until(lambda: not any(each["listening"] for each in claude.boxes()))
