"""Making the message for one version of a note. For a large note this runs in a worker process.

Text that only adds to the latest version is stored as an addition. The nth addition in a row builds
on the one whose number is n without its lowest set bit. So a version is read from at most
log2(n) + 2 files, and a byte is stored at most that often.
"""

import hashlib
import os
from dataclasses import dataclass, replace

from memoryfs.catalog.history import CREATED, DELETED
from memoryfs.formats import compose, maildir, mime, note_header
from memoryfs.formats.note_header import NoteHeader

FINGERPRINT = "Memoryfs-Fingerprint"  # the header by which a purge follows a move; see note_moves
_ALWAYS_WHOLE = 3000  # With its headers, such a text takes one block of the disk in any case.
_PLAIN = b"Content-Type: text/plain; charset=utf-8\n\n"


@dataclass(frozen=True)
class VersionRecipe:
    """All that is needed to make a version, without the catalog."""

    fields: compose.Fields
    header: NoteHeader  # with the path, the author and the path that it was moved from
    source: bytes | None  # the file with the new text; None for a removal
    mtime: int
    latest_digest: str
    latest_file: bytes | None


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def stage(recipe: VersionRecipe, target: bytes) -> mime.Summary | None:
    """Write the version's message to `target`, unless the history has that text as its latest."""
    content = mime.load(recipe.source) if recipe.source else b""
    before = recipe.latest_digest
    digest = digest_of(content) if recipe.source else DELETED
    if recipe.source and not content and before in (DELETED, CREATED):
        digest = CREATED
    chain = _readable_chain(recipe.latest_file)
    if digest == before and not recipe.header.moved_from and (chain or not content):
        return None
    header = replace(recipe.header, digest=digest, size=len(content))
    body = content
    if chain and _is_addition(header, content, chain[-1][1]):
        additions = chain[-1][1].additions + 1
        wanted = additions & (additions - 1)
        file, base = [link for link in chain if link[1].additions <= wanted][-1]
        header = replace(
            header,
            base=os.fsdecode(maildir.unique_of(b"/".join(file.split(b"/")[-2:]))),
            additions=additions,
            shown=len(mime.content_of(_PLAIN + content).body),
        )
        body = content[base.size :]
    fingerprint = f"{digest if recipe.source else before} {recipe.mtime}" if recipe.mtime else ""
    fields = recipe.fields | {note_header.NAME: str(header), FINGERPRINT: fingerprint}
    return compose.write_message(target, compose.plain_message(fields, body))


def _is_addition(header: NoteHeader, content: bytes, latest: NoteHeader) -> bool:
    # A rename joins two histories, of which a purge may take one. So it depends on neither.
    if header.moved_from or latest.size <= _ALWAYS_WHOLE:
        return False
    return digest_of(content[: latest.size]) == latest.digest


def _readable_chain(file: bytes | None) -> list[tuple[bytes, NoteHeader]]:
    """Give the files of a version, or none if one is lost: then the next is stored whole."""
    try:
        return note_header.chain(file) if file else []
    except OSError:
        return []
