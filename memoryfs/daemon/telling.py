"""The admin verbs of `memoryfs tell`, the only way to make or change operator mail."""

import errno
import os

from memoryfs.attention.absences import Absences
from memoryfs.base import limits
from memoryfs.base.progress import Progress
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Record
from memoryfs.formats import compose
from memoryfs.maildirs.freshness import Freshness
from memoryfs.maildirs.marks import Marks
from memoryfs.maildirs.spool import Spool
from memoryfs.runtime.syncer import Syncer
from memoryfs.sending.sending import Sending, check_size
from memoryfs.sessions.identity import Identity
from memoryfs.team.held_mail import HeldMail
from memoryfs.team.operator import Operator


class Telling:
    """Sends a message from the operator's box, marked as the operator's own words."""

    def __init__(
        self,
        find: Finder,
        spool: Spool,
        freshness: Freshness,
        absences: Absences,
        identity: Identity,
        sending: Sending,
        operator: Operator,
        held: HeldMail,
        marks: Marks,
        syncer: Syncer,
    ) -> None:
        self._find = find
        self._spool = spool
        self._freshness = freshness
        self._absences = absences
        self._identity = identity
        self._sending = sending
        self._operator = operator
        self._held = held
        self._marks = marks
        self._syncer = syncer

    async def tell(self, progress: Progress, caller: str, name: str, text: str) -> Record:
        """Send `text` as if it were written to `outbox/name`; give its id, record and warnings.

        `caller` is the command's pid, and `text` has a Latin-1 character for each byte.
        """
        box = await self._box_for(caller)
        content = text.encode("latin-1")
        check_size(len(content))
        path = self._spool.new_path(box, "tell")
        compose.write_new(path, content)
        try:
            start = content[: limits.HEADER_BYTES]
            accepted = self._sending.send(
                box, name, path, start, len(content), seen=True, is_operators=True
            )
        except (Refusal, OSError):
            os.unlink(path)  # The command still has the text.
            raise
        if not accepted:
            raise Refusal(errno.EINVAL, "the message is empty, so nothing was sent")
        id = await self._sending.on_disk(accepted)
        if not (row := self._find.get(box, id)):
            return {"record": {"id": id}, "warnings": []}
        if (parent := self._find.get(box, row.parent_id)) and parent.record["unread"]:
            self._marks.mark(box, parent.id, "read")  # It no longer needs the operator.
        warnings = self._sending.warnings(box, row) + self._absences.warnings(box, row)
        return {"record": row.record, "warnings": warnings}

    async def withdraw(self, progress: Progress, caller: str, id: str) -> None:
        self._sending.withdraw(await self._box_for(caller), id, is_operators=True)
        await self._syncer.flush()

    async def unhold(self, progress: Progress, caller: str, id: str) -> None:
        self._held.unhold(await self._box_for(caller), id, is_operators=True)
        await self._syncer.flush()

    async def _box_for(self, caller: str) -> Box:
        """Give the operator's box, up to date, unless the caller is in an agent's session."""
        if self._identity.is_in_session(int(caller)):
            cause = "only the operator may send operator mail, from outside any agent's session"
            raise Refusal(errno.EPERM, cause)
        box = self._operator.box()
        await self._freshness.wait(box)
        return box
