"""What we write is valid mail, and reads back the same here and in Python's strict parser."""

import email
import email.policy
import re

from hypothesis import assume, example, given
from hypothesis import strategies as st

from memoryfs.base.text import one_line
from memoryfs.formats import compose, mime
from tests.formats.inputs import made_of, quick, texts

FROM = {"From": "alice@memoryfs.invalid"}


def parsed(raw):
    assert max(map(len, raw.split(b"\n"))) <= 998 and b"\0" not in raw and b"\r" not in raw
    assert raw.partition(b"\n\n")[0].isascii()
    return email.message_from_bytes(raw, policy=email.policy.default)


@quick
@given(st.binary() | texts.map(str.encode))
def test_a_body_keeps_every_byte(body):
    assert parsed(compose.plain_message(FROM, body)).get_payload(decode=True) == body


@quick
@given(texts)
def test_a_text_reads_back_with_lf_line_ends_and_no_terminal_codes(text):
    content = mime.content_of(compose.plain_message(FROM, text.encode()))
    clean = re.sub("\r\n?", "\n", text.removeprefix("\ufeff").replace("\x1b[2J", ""))
    assert (content.body.decode(), content.attachments) == (clean, {})


@quick
@given(texts.map(one_line))
def test_a_subject_and_a_topic_read_back(line):
    assume(line and "\ufeff" not in line)  # At the start of an encoded word it is a BOM.
    raw = compose.plain_message(FROM | {"Subject": line, "Topic": line}, b"")
    head = mime.summary(raw).head
    assert head.subject == head.topic == parsed(raw)["Subject"] == line


@quick
@given(made_of(["=?", "?=", "=?utf-8?q?a?=", "@", "(", '"', ",", "x" * 400]))
@example("a=?b@host")
def test_a_message_id_reads_back_from_every_header(id):
    assume(0 < len(id) <= 900 and all("!" <= each <= "~" and each not in "<>" for each in id))
    pointer = f"<{id}> (abcdefghij)"
    fields = {"Message-ID": f"<{id}>", "In-Reply-To": pointer, "Supersedes": pointer}
    raw = compose.plain_message(FROM | fields | {"References": f"<{id}> <{id}>"}, b"")
    parsed(raw)
    head = mime.summary(raw).head
    assert [head.message_id, head.parent.message_id, head.supersedes.message_id] == [id] * 3
    assert (head.references, head.parent.id) == ([id, id], "abcdefghij")
