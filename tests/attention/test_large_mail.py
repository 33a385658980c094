"""No message holds up the others."""

import base64
from collections import Counter

import pytest

from memoryfs.attention import excerpts
from memoryfs.formats import mime
from tests.support.agent import Agent
from tests.support.tools import arrive, body, cat, found, held, ls, outside_mail

HTML = "<p>first caf&eacute;</p>" + "<tr><td><b>a</b></td><td>row</td></tr>" * 260_000
HTML += "<p>last words</p>"
TEXT = "first café\n" + "a row\n" * 500_000 + "last words\n"
BASE64 = {"Content_Transfer_Encoding": "base64"}


def encoded(text):
    return base64.encodebytes(text.encode()).decode()


def multipart(*parts):
    text = "".join(f"--b\nContent-Type: {part}\n" for part in parts) + "--b--\n"
    return outside_mail(text, Content_Type="multipart/mixed; boundary=b")


def attachment():
    return f"application/pdf\nContent-Transfer-Encoding: base64\n\n{encoded(TEXT)}"


LARGE = {
    "HTML": lambda: outside_mail(HTML, Content_Type="text/html"),
    "base64": lambda: outside_mail(encoded(TEXT), **BASE64),
    "base64 in one line": lambda: outside_mail(encoded(TEXT).replace("\n", ""), **BASE64),
    "multipart": lambda: multipart(attachment(), f"text/html\n\n{HTML}", attachment()),
    "CRLF": lambda: multipart(attachment(), f"text/plain\n\n{TEXT}").replace(b"\n", b"\r\n"),
}


def test_a_hook_delivers_large_html_and_the_interrupt_after_it(fs):
    agent = Agent(fs)
    agent.start()
    large = arrive(fs, agent.box, LARGE["HTML"]())
    fs.send("alice", agent.box, "Priority: interrupt\n\nstop the deploy")
    context = agent.context()
    for words in "stop the deploy", "first café", "last words", f"by-id/{large}/message":
        assert words in context
    assert body(fs, agent.box, large).count("a row\n") == 260_000
    assert ls(fs, f"{agent.box}/by-id/{large}/parts") == ["body.html"]


def test_html_that_would_take_quadratic_time_is_shown_as_words(fs):
    for tangle in "<ul><li>x", "<blockquote>x", "<a ", "<a b='>", "<!-- >":
        mail = outside_mail("<b>hello</b>" + tangle * 7000, Content_Type="text/html")
        text = body(fs, "bob", arrive(fs, "bob", mail))
        assert text.startswith("hello") and len(text) < len(mail)
    orderly = "<b>hello</b>" + "<!-- c --><ul><li><a href='x' title=\"it's\">a</a></ul>" * 200
    mail = outside_mail(orderly, Content_Type="text/html")
    assert body(fs, "bob", arrive(fs, "bob", mail)).startswith("**hello**")


def test_a_short_text_after_a_large_attachment_comes_whole(fs):
    id = arrive(fs, "bob", multipart(attachment(), "text/plain\n\nplease sign this"))
    assert cat(fs, "bob/next").endswith(f"\n\nplease sign this\n--- end {id} ---\n")
    assert held(fs, "bob/unread") == []
    assert found(fs, "bob", "sign") == [id]


@pytest.mark.parametrize("kind", LARGE)
def test_an_excerpt_converts_only_the_ends_of_each_part(kind, tmp_path, monkeypatch):
    file, converted, content_of = tmp_path / "mail", Counter(), mime.content_of
    file.write_bytes(LARGE[kind]())

    def counting(raw):
        converted["bytes"] += len(raw)
        return content_of(raw)

    monkeypatch.setattr(mime, "content_of", counting)
    text = excerpts.read_abridged_body(bytes(file)).decode()
    assert text.startswith("first café\na row\n")
    assert text.endswith("a row\nlast words\n")
    assert 0 < converted["bytes"] < 500_000
