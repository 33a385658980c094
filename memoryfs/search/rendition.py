"""A message as notmuch is given it: the text that we show, in UTF-8.

notmuch would read charsets by other rules, and take a colour code for the start of a word.
"""

from urllib.parse import quote

from memoryfs.base.decoding import as_shown, to_text, unified
from memoryfs.formats import headers, mime

_WORDED = ("from", "to", "cc", "bcc", "subject", "topic")
_LITERAL = ("date", "message-id", "in-reply-to", "references")
_PLAIN = b"Content-Type: text/plain; charset=utf-8\n\n"


def rendition(id: str, raw: bytes) -> bytes:
    """Build what is indexed: the searchable headers, the body, and other parts' types and names."""
    content = mime.content_of(raw)
    parts = [_PLAIN + content.body]
    parts += [_attachment(name, content) for name in content.attachments]
    # Empty parts, for `mimetype:` and for notmuch's tags `signed` and `encrypted`.
    parts += [_type_line(each) + b"\n" for each in sorted(content.types - {"text/plain"})]
    head = _head(id, headers.split(unified(raw)))
    if len(parts) == 1:
        return head + parts[0]
    boundary = f"=_{id}".encode()  # The id is the file's hash, so the file does not contain it.
    head += b'Content-Type: multipart/mixed; boundary="%s"\n' % boundary
    return (b"\n--%s\n" % boundary).join([head, *parts]) + b"\n--%s--\n" % boundary


def _head(id: str, block: headers.Block) -> bytes:
    lines = [f"Memoryfs-Id: {id}"]  # Without a Message-ID, files that are alike would merge.
    if not block.fields.get("from"):
        lines.append("From: unknown")  # or notmuch may not take it for mail
    for name, value in block.items:
        if name.lower() in _WORDED:
            lines.append(f"{name}: {as_shown(headers.decoded(value))}")
        elif name.lower() in _LITERAL:
            lines.append(f"{name}: {value}")
    return "".join(" ".join(line.split()) + "\n" for line in lines).encode(errors="replace")


def _attachment(name: str, content: mime.Content) -> bytes:
    """Render a part. As in notmuch, attachments are found by name, and inline parts by text."""
    kind, data = content.kinds[name], content.attachments[name]
    if kind.is_attachment:
        disposition = f"Content-Disposition: attachment; filename*=utf-8''{quote(name)}\n\n"
        return _type_line(kind.type) + disposition.encode()
    if kind.type == "message/rfc822":
        return _type_line(kind.type) + b"\n" + data
    if kind.type.startswith("text/") and kind.type not in mime.BODY_TYPES:
        return _PLAIN + as_shown(to_text(data, kind.charset)).encode(errors="replace")
    return _PLAIN


def _type_line(type: str) -> bytes:
    return f"Content-Type: {''.join(type.split())}\n".encode(errors="replace")
