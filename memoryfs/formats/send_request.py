"""What a writer asks for: by the name of a file in outbox/, and by its first lines."""

import errno
import re
from dataclasses import dataclass, field

from memoryfs.base import limits
from memoryfs.base.decoding import unified
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line, quoted
from memoryfs.formats import compose, headers, mime, tag_syntax

_name = re.compile(r"(?:(re|all|fix|progress|fail):)?(.*?)(\.md|\.txt|\.eml)?", re.I | re.S | re.A)
_message_name = re.compile(r"\d{8}-\d{6}\.\d{6}-")
_header_line = re.compile(
    rb"(subject|cc|tags|topic|priority|expect|hold-until|hold-for)[ \t]*:([^\n]*)\n?", re.I
)
_LISTS = ("to", "cc", "tags", "hold-for")
_ACTED_ON = {
    "from",
    "to",
    "cc",
    "bcc",
    "date",
    "subject",
    "message-id",
    "in-reply-to",
    "references",
    "supersedes",
    "x-supersedes",
    "tags",
    "topic",
    "priority",
    "expect",
    "status",
    "auto-submitted",
    "hold-until",
    "hold-for",
}
_CONTENT = ("mime-version", "content-type", "content-transfer-encoding")
_MOST_HEADER_LINES = 1100  # one for each recipient, and some


@dataclass(slots=True)
class Target:
    """What the name of a file in outbox/ asks for: a new message, a reply or a correction."""

    verb: str  # "re", "all", "progress", "fail", "fix", or empty
    argument: str  # an id, or recipients
    is_whole: bool  # the content has headers of its own


@dataclass(slots=True)
class SendRequest:
    """What the header lines of a file in outbox/ ask for, and where its body starts."""

    fields: dict[str, str] = field(default_factory=dict)  # by lower-case name
    kept: bytes = b""
    body_start: int = 0  # in the file's unified form
    is_mime: bool = False


def is_scratch(name: str) -> bool:
    """Whether the name is that of a temporary file, which is not sent."""
    return name.startswith(".") or name.endswith("~") or ".tmp" in name


def is_blank(text: bytes) -> bool:
    return not unified(text).removeprefix(headers.BOM).strip()


def target_of(name: str) -> Target:
    match = _name.fullmatch(name)
    assert match  # every part is optional
    verb, argument, ending = match.groups("")
    # `re:$(ls owed)` ends in .eml too, and is a plain reply.
    is_whole = ending.lower() == ".eml" and not (verb and _message_name.match(argument))
    return Target(verb.lower(), "" if is_whole and not verb else argument, is_whole)


def has_header_lines(start: bytes) -> bool:
    return bool(_header_line.match(unified(start).removeprefix(headers.BOM)))


def parse_request(start: bytes, is_whole: bool) -> SendRequest:
    """Parse and check the header lines in `start`, the first HEADER_BYTES of a file."""
    lines = unified(start)
    request = _of_message(lines) if is_whole else _of_body(lines)
    if len(start) >= limits.HEADER_BYTES and request.body_start >= len(lines):
        raise _too_many_headers()
    if request.fields:
        _check(request.fields)
    return request


def _of_body(start: bytes) -> SendRequest:
    request = SendRequest()
    position = len(headers.BOM) if start.startswith(headers.BOM) else 0
    for _ in range(_MOST_HEADER_LINES):
        line = _header_line.match(start, position)
        if not line or not _add(request, line[1].decode(), line[2].decode(errors="replace")):
            break
        request.body_start = position = line.end()
    else:
        raise _too_many_headers()
    for blank in (b"\n", b"\r\n"):
        if start.startswith(blank, position):
            request.body_start = position + len(blank)
    return request


def _of_message(start: bytes) -> SendRequest:
    block = headers.split(start)
    if len(block.items) > _MOST_HEADER_LINES:
        raise _too_many_headers()
    request = SendRequest(body_start=block.body_start, is_mime=_is_encoded(block.fields))
    others = []
    for name, value in block.items:
        key = name.lower()
        if key in _ACTED_ON:
            _add(request, key, value if key in ("from", "to", "cc") else headers.decoded(value))
        elif not key.startswith("memoryfs-") and (request.is_mime or key not in _CONTENT):
            others.append((name, value))
    request.kept = compose.kept_lines(others)
    return request


def _is_encoded(fields: dict[str, str]) -> bool:
    """Whether the writer encoded the body. Plain UTF-8 text is left for us to encode."""
    kind, encoding = mime.kind_of(fields), fields.get("content-transfer-encoding", "8bit")
    is_plain = kind.type == "text/plain" and kind.charset in (None, "utf-8", "us-ascii")
    return not is_plain or encoding.strip().lower() not in ("7bit", "8bit", "binary")


def _add(request: SendRequest, name: str, value: str) -> bool:
    """Add a header to the request. Gives False if it is a repeat and cannot be a list."""
    name, value = name.lower(), " ".join(value.split())
    if name in _LISTS and request.fields.get(name):
        request.fields[name] += f", {value}"
    elif name in request.fields:
        return False
    else:
        request.fields[name] = value
    return True


def _check(fields: dict[str, str]) -> None:
    for name in ("subject", "topic", "status", "date", "auto-submitted"):
        if len(fields.get(name, "")) > limits.FIELD_CHARACTERS:
            most = f"{limits.FIELD_CHARACTERS} characters"
            raise Refusal(errno.E2BIG, f"{name.title()} may have {most} at most")
        if name in fields and name != "subject":  # That is stored as given, and shown clean.
            fields[name] = one_line(fields[name], limits.FIELD_CHARACTERS)
    for name, choices in (
        ("priority", ("interrupt", "low", "normal")),
        ("expect", ("reply", "task")),
    ):
        if fields.get(name, "").lower() not in ("", *choices):
            cause = f"{name.title()} takes {' or '.join(choices)}, not {quoted(fields[name])}"
            raise Refusal(
                errno.EINVAL, f"{cause}; to send that line as text, put a blank one first"
            )
    given = headers.words(fields.get("tags", ""))
    tag_syntax.check_count(len(given))
    for tag in given:
        tag_syntax.check(tag, reserved=frozenset())
    if fields.get("bcc"):
        raise Refusal(errno.EINVAL, "Bcc is not supported; send a second message")


def _too_many_headers() -> Refusal:
    most = f"{limits.HEADER_BYTES // limits.KIB} KiB and {_MOST_HEADER_LINES} lines"
    return Refusal(errno.E2BIG, f"the headers may take {most} at most")
