"""The parsers give a sound result or a refusal, whatever they are given."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from memoryfs.base.refusal import Refusal
from memoryfs.base.text import file_name, slug, visible
from memoryfs.formats import mime, send_request
from tests.formats.inputs import AWKWARD, made_of, messages, quick, texts


def is_one_safe_line(text):
    return text == visible(text) and "\t" not in text and len(text.splitlines()) <= 1


@quick
@given(made_of([*AWKWARD, "re:", "ALL:", "fix:", ".md", ".TXT", ".eml"]))
def test_an_outbox_name_is_taken_apart_with_nothing_lost(name):
    target = send_request.target_of(name)
    assert target.is_whole == name.lower().endswith(".eml")
    if target.is_whole and not target.verb:
        assert target.argument == ""
    else:
        start = len(target.verb) + bool(target.verb)
        assert name[:start].lower() == (target.verb and f"{target.verb}:")
        assert name[start:].startswith(target.argument)
        assert name[start + len(target.argument) :].lower() in ("", ".md", ".txt", ".eml")


@quick
@given(
    st.dictionaries(st.sampled_from(["subject", "topic", "cc"]), st.sampled_from(["a", "é: b"])),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.binary(),
)
def test_header_lines_end_at_a_blank_line_however_they_are_saved(fields, case, end, mark, text):
    head = mark + "".join(f"{case(name)}: {value}{end}" for name, value in fields.items()) + end
    found = send_request.parse_request(head.encode() + text, is_whole=False)
    assert (found.fields, found.body_start) == (fields, len(head.encode()))


@quick
@given(messages, st.booleans())
def test_what_a_writer_gives_adds_no_header_that_the_server_acts_on(raw, is_whole):
    with suppress(Refusal):
        found = send_request.parse_request(raw, is_whole)
        assert 0 <= found.body_start <= len(raw)
        assert not any("\n" in value or "\r" in value for value in found.fields.values())
        stored = b"X: x\n" + found.kept + b"Topic: last\n\n"
        assert mime.summary(stored).head == mime.summary(b"Topic: last\n\n").head


@quick
@given(messages)
def test_any_file_reads_as_a_message(raw):
    letter, content = mime.summary(raw), mime.content_of(raw)
    head = letter.head
    assert letter.body_size == len(content.body.decode().encode())
    shown = [head.sender, *head.to, *head.cc, head.date, head.subject, head.topic, head.status]
    assert all(map(is_one_safe_line, [*shown, head.message_id, *letter.attachments]))
    for name in letter.attachments:
        assert "/" not in name and name[0] not in ".-" and len(name.encode()) <= 255


@quick
@given(texts)
def test_any_text_gives_one_path_component(text):
    for name in (file_name(text), slug(" ".join(visible(text).split()))):
        assert is_one_safe_line(name) and "/" not in name and len(name.encode()) < 200
        assert not name.startswith((".", "-"))
