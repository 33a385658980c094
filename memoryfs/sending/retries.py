"""Telling a retry from a different message that reuses a Message-ID or a key."""

import errno
import os
from dataclasses import dataclass

from memoryfs.base.refusal import Refusal
from memoryfs.base.text import clip
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Row
from memoryfs.formats import compose, headers, mime
from memoryfs.formats.maildir import Origin
from memoryfs.formats.send_request import SendRequest, Target
from memoryfs.sending.addressing import EVERYONE, EVERYONE_FIELD, Addressing, bracketed, listed

_KEY_DOMAIN = ".memoryfs.invalid"  # The commands write a key as <KEY@BOX.memoryfs.invalid>.
_WORDING = ("subject", "topic", "status", "priority", "expect")


@dataclass(slots=True)
class Retry:
    """A send that repeats the message `id`, stored at `path`. It can be pickled for a worker."""

    id: str
    path: bytes
    request: SendRequest

    def is_reworded(self, source: bytes, staged: bytes) -> bool:
        """Whether the spooled file `source` says anything else than the first try did."""
        request, first = self.request, mime.load(self.path)
        stored = headers.split(first).fields
        for name in _WORDING:
            before = headers.decoded(stored.get(name, "")).lower().split()
            if request.fields.get(name, "").lower().split() not in ([], ["normal"], before):
                return True
        recipe = compose.Recipe({"Subject": "-"}, request.kept, request.body_start, request.is_mime)
        compose.stage(recipe, source, staged)
        try:
            return mime.content_of(mime.load(staged)) != mime.content_of(first)
        finally:
            os.unlink(staged)


class Retries:
    """Finds the message that a send repeats.

    Tries are compared by the addresses as written, since members and sessions come and go.
    """

    def __init__(self, boxes: Boxes, find: Finder, filing: Filing, addressing: Addressing) -> None:
        self._boxes = boxes
        self._find = find
        self._filing = filing
        self._addressing = addressing

    def find(self, sender: Box, target: Target, request: SendRequest) -> Retry | None:
        """Return the retry that this send is, or None if the message is new.

        A send that reuses a Message-ID with another parent or other recipients is refused.
        """
        chosen = request.fields.get("message-id")
        if not chosen or not (first := self._sent_as(sender, bracketed(chosen)[1:-1])):
            return None
        path = self._find.path_of(first)
        block = self._addressing.header_block(first)
        head = headers.head_of(block)
        if not self._has_same_parent(sender, target, request.fields, head):
            difference = "does not answer or correct the same message"
        elif not self._has_same_recipients(sender, target, request.fields, block):
            record = first.record
            difference = f"went to {clip(', '.join(record['to'] + record['cc']), 200)}"
        else:
            return Retry(first.id, path, request)
        cause = f"this key or Message-ID was used for {first.id}, which {difference}"
        raise Refusal(errno.EINVAL, f"{cause}; give each message its own")

    def _sent_as(self, sender: Box, message_id: str) -> Row | None:
        """Find the sender's message with this Message-ID.

        A Message-ID made from a key contains the box's name, so former names are tried too.
        """
        key, _, domain = message_id.rpartition("@")
        spellings = [message_id]
        if domain.endswith(_KEY_DOMAIN):
            names = self._boxes.names_of(sender)
            if domain.removesuffix(_KEY_DOMAIN) in names:
                spellings = [f"{key}@{name}{_KEY_DOMAIN}" for name in names]
        rows = (row for each in spellings for row in self._find.by_message_id(sender.number, each))
        return next((row for row in rows if row.origin == Origin.SENT), None)

    def _has_same_parent(
        self, sender: Box, target: Target, given: dict[str, str], first: headers.Head
    ) -> bool:
        corrected = "" if target.verb else given.get("supersedes") or given.get("x-supersedes")
        if bool(corrected or target.verb == "fix") != bool(first.supersedes.message_id):
            return False
        link = _parent_link(first)
        if target.verb:
            row: Row | None = self._find.named(sender, target.argument)
        elif pointer := corrected or given.get("in-reply-to"):
            if not (row := self._addressing.pointed_at(sender, pointer)):
                return link.message_id == bracketed(pointer)[1:-1]
        else:
            return link.message_id == "".join(headers.message_ids(given.get("references", ""))[-1:])
        while row:  # The first try may have gone to a later version of it.
            if link.message_id == row.message_id and link.id in ("", row.id):
                return True
            row = self._find.replacement(row)
        return False

    def _has_same_recipients(
        self, sender: Box, target: Target, given: dict[str, str], block: headers.Block
    ) -> bool:
        first = headers.head_of(block)
        written = [] if target.verb else headers.words(target.argument)
        named = self._parties(written + listed(given.get("to", "")) + listed(given.get("cc", "")))
        had = self._parties([*first.to, *first.cc])
        if EVERYONE in named:
            return EVERYONE_FIELD.lower() in block.fields and named - {EVERYONE} <= had
        implied = self._parties(self._implied(sender, target, first))
        # A reply leaves out its sender and the boxes that are gone.
        required = {each for each in implied - {sender} if isinstance(each, Box) or "@" in each}
        return named | required <= had <= named | implied

    def _implied(self, sender: Box, target: Target, first: headers.Head) -> list[str]:
        """The addresses that a reply or a correction takes from the earlier message."""
        link = _parent_link(first)
        if not (target.verb or first.supersedes.message_id):
            return []
        if not (parent := self._addressing.pointed_at(sender, link.id or link.message_id)):
            return []
        others: list[str] = parent.record["to"] + parent.record["cc"]
        if first.supersedes.message_id:
            return others
        direct = self._addressing.reply_addresses(sender, parent)
        return [sender.name, *direct, *(others if target.verb == "all" else [])]

    def _parties(self, addresses: list[str]) -> set[Box | str]:
        """Resolve addresses to boxes, which last through renames. The others stay text."""
        names = (self._filing.short(each.lower()) for each in addresses)
        return {self._boxes.get(name) or name for name in names}


def _parent_link(head: headers.Head) -> headers.Link:
    return head.supersedes if head.supersedes.message_id else head.parent
