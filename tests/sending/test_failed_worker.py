import pytest


def test_a_bug_in_making_a_large_message_fails_that_send_and_no_more(fs):
    fs.unmount()
    bug = "import html2text; html2text.HTML2Text = lambda **_: 1/0"
    (fs.scratch / "sitecustomize.py").write_text(bug)
    fs.mount(env={"PYTHONPATH": fs.scratch})
    fs.expect_log("cannot make a message")
    text = "To: bob\nContent-Type: text/html\n\n" + "<p>long</p>\n" * 2000

    with pytest.raises(OSError, match="Input/output error"):
        fs.send("alice", "page.eml", text)

    assert [draft.read_text() for draft in (fs / "alice/drafts").iterdir()] == [text]
    id = fs.send("alice", "bob", "still here")
    assert [record["id"] for record in fs.records("bob/inbox")] == [id]
