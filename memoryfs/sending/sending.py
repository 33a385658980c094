"""Sending: from a spooled file and its name to mail in every box, or to a refusal."""

import errno
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import trio

from memoryfs.attention.ended_members import EndedMembers
from memoryfs.attention.groups import Groups
from memoryfs.attention.guard import Guard
from memoryfs.attention.pagers import Pagers
from memoryfs.base import limits
from memoryfs.base.config import Config
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.exemptions import Exemptions
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Place, Row
from memoryfs.formats import compose, mime
from memoryfs.formats.headers import blank_line
from memoryfs.formats.send_request import (
    SendRequest,
    Target,
    has_header_lines,
    is_blank,
    parse_request,
    target_of,
)
from memoryfs.maildirs.delivery import Delivery
from memoryfs.maildirs.spool import Spool
from memoryfs.runtime import workers
from memoryfs.runtime.syncer import Syncer
from memoryfs.sending.addressing import Addressing, Plan, Recipient
from memoryfs.sending.retries import Retries, Retry
from memoryfs.sending.task_rules import TaskRules

log = logging.getLogger(__name__)

T = TypeVar("T")


class AcceptedSend:
    """A send that was accepted. A large message is still being made, in a worker."""

    def __init__(self, box: Box, name: str, path: bytes, seen: bool) -> None:
        self.box = box
        self.name = name
        self.path = path
        self.seen = seen  # whether the writer waits for the id, and so can ask for warnings
        self.id = ""
        self.refusal: Refusal | None = None
        self.finished: trio.Event | None = None


def check_size(size: int) -> None:
    if size > limits.MESSAGE_BYTES:
        most = f"{limits.MESSAGE_BYTES // limits.MIB} MiB"
        raise Refusal(errno.EFBIG, f"a message may be {most} at most; send a file's path instead")


class Sending:
    """Checks and sends the files written to outbox/, and keeps the text of refused ones."""

    def __init__(
        self,
        config: Config,
        syncer: Syncer,
        boxes: Boxes,
        exemptions: Exemptions,
        find: Finder,
        spool: Spool,
        delivery: Delivery,
        pagers: Pagers,
        guard: Guard,
        groups: Groups,
        ended_members: EndedMembers,
        addressing: Addressing,
        retries: Retries,
        rules: TaskRules,
        nursery: trio.Nursery,
    ) -> None:
        self._config = config
        self._syncer = syncer
        self._boxes = boxes
        self._exemptions = exemptions
        self._find = find
        self._spool = spool
        self._delivery = delivery
        self._pagers = pagers
        self._guard = guard
        self._groups = groups
        self._ended_members = ended_members
        self._addressing = addressing
        self._retries = retries
        self._rules = rules
        self._nursery = nursery
        self._reworded: set[str] = set()  # the ids whose latest retry had another text

    def check_name(self, box: Box, name: str) -> None:
        """Refuse what the name alone shows to be wrong."""
        target = target_of(name)
        if target.verb or not target.is_whole:
            recipients = self._addressing.recipients(box, target)
            if not target.is_whole and target.verb != "fix":  # Headers may yet exempt the others.
                try:
                    self._check_guard(box, recipients)
                except Refusal:
                    if not self._may_be_work(box, target):
                        raise

    def check_start(self, box: Box, name: str, start: bytes) -> bool:
        """Refuse what the first bytes show to be wrong. True once no more headers can follow."""
        lines, is_long = start[: start.rfind(b"\n") + 1], len(start) >= limits.HEADER_BYTES
        if target_of(name).is_whole:
            is_complete = is_long or bool(blank_line.search(start.lstrip()))
            if is_complete and not is_blank(start):
                self._plan(box, name, start)
            return is_complete
        if not has_header_lines(lines):
            if lines and self._guard.has_stopped(box):  # It is no task after all.
                self._plan(box, name, lines)
            return is_long or bool(lines)
        plan = self._plan(box, name, start if is_long else lines)
        return is_long or not isinstance(plan, Plan) or plan.recipe.body_start < len(lines)

    def check_file(self, box: Box, name: str, path: bytes) -> None:
        """Refuse a whole file whose size, name or headers are wrong, without sending it."""
        check_size(os.stat(path).st_size)
        self.check_name(box, name)
        self.check_start(box, name, mime.load(path, limits.HEADER_BYTES))

    def send(
        self,
        box: Box,
        name: str,
        path: bytes,
        start: bytes,
        size: int,
        seen: bool = False,
        is_operators: bool = False,
    ) -> AcceptedSend | None:
        """Send a spooled file, of which `start` is the first HEADER_BYTES. None if it is blank.

        The file is consumed, unless this raises.
        """
        check_size(size)
        if not box.exists:
            raise Refusal(errno.ENXIO, "the box has been removed")
        if is_blank(start) and (size == len(start) or is_blank(mime.load(path))):
            self._spool.discard(path)
            return None
        plan = self._plan(box, name, start, is_operators)
        accepted = AcceptedSend(box, name, path, seen)
        stamp = self._delivery.stamp()
        is_light = workers.is_light(path, size)
        if isinstance(plan, Retry):
            if is_light and workers.is_light(plan.path, os.stat(plan.path).st_size):
                self._repeat(accepted, plan, plan.is_reworded(path, self._spool.staging_path()))
                return accepted
            settlers = [box.unsettle(is_send=True)]
        elif is_light:
            # In a stream of sends, the thread that makes blanks would only be in the way.
            is_alone = self._syncer.is_idle
            staged = self._spool.blanks.take() if is_alone else self._spool.staging_path()
            text = start if size == len(start) else None
            try:
                summary = compose.stage(plan.recipe, path, staged, text)
            except Refusal:
                with suppress(FileNotFoundError):
                    os.unlink(staged)
                raise
            self._commit(accepted, plan, staged, summary, stamp)
            return accepted
        else:
            is_correction = "Supersedes" in plan.recipe.fields  # The next one must build on this.
            settlers = [each.unsettle(is_send=not is_correction) for each in {box, *plan.boxes}]
        accepted.finished, staged = trio.Event(), self._spool.staging_path()
        settlers.append(accepted.finished.set)
        self._nursery.start_soon(self._send_large, accepted, plan, start, staged, stamp, settlers)
        return accepted

    def warnings(self, sender: Box, row: Row) -> list[str]:
        """List what the sender should know about a message, although it was accepted."""
        if row.author != sender.number:
            return []
        boxes = [self._boxes.by_number[each.box] for each in self._find.holders(row.id)]
        reworded = [_reworded(row.id)] if row.id in self._reworded else []
        if row.supersedes:
            return reworded + self._groups.warnings(boxes, sender)
        unclosed = self._rules.warnings(sender, row.id, row.parent_id, row.is_progress)
        return reworded + unclosed + self._groups.warnings(boxes, sender)

    async def on_disk(self, accepted: AcceptedSend) -> str:
        """Wait until the message would survive a power cut, and return its id."""
        if accepted.finished is not None:
            await accepted.finished.wait()
        if accepted.refusal:
            raise accepted.refusal
        await self._syncer.flush(concerning=accepted.id)
        return accepted.id

    def withdraw(self, box: Box, id: str, is_operators: bool = False) -> None:
        """Replace a message that the box sent with a correction that says it is withdrawn."""
        newest = self._find.newest(self._find.named(box, id))
        if newest.author == box.number and newest.record.get("status") == "withdrawn":
            return
        plan = self._addressing.plan(
            box, target_of(f"fix:{newest.id}"), SendRequest(), is_operators
        )
        fields = plan.recipe.fields | {"Status": "withdrawn", "Expect": ""}
        fields["Subject"] = f"Withdrawn: {newest.id}"
        if newest.place == Place.HELD:  # Nobody has it, so nobody is told.
            fields |= {"Memoryfs-Hold": "", "Memoryfs-Recipients": ""}
        body = f"{box} has withdrawn the message {newest.id}. Do not act on it.\n"
        self._delivery.deliver(compose.plain_message(fields, body.encode()))

    def refused(self, box: Box, name: str, cause: Refusal, path: bytes | None, seen: bool) -> None:
        """Log a refusal in the box's `errors`, and keep the text at `path` as a draft.

        `seen` says that the writer gets the error from a system call. If not, it gets a notice.
        """
        if not box.exists:
            with suppress(FileNotFoundError):
                os.unlink(path or b"")
            return
        pager, text = self._pagers.of(box), str(cause)
        if path:
            try:
                if seen:
                    pager.drafts_quota.charge(f"{box.folders}/drafts", os.stat(path).st_size, 1)
                if draft := self._spool.keep(box, path, name):
                    text += f"; kept as drafts/{draft}"
            except Refusal:
                self._spool.discard(path)
                text += "; the text was not kept, as drafts/ is full"
            except OSError:
                text += "; the text goes to drafts/ at the next mount"
        pager.errors.add(f"outbox/{name}", text)
        if not seen:
            pager.notify(f"outbox/{name[:100]} was not sent: {text}")

    def _plan(self, box: Box, name: str, start: bytes, is_operators: bool = False) -> Plan | Retry:
        """Plan the send, or return the earlier message if this Message-ID was sent already."""
        target = target_of(name)
        request = parse_request(start, target.is_whole)
        if retry := self._retries.find(box, target, request):
            return retry
        plan = self._addressing.plan(box, target, request, is_operators)
        if is_operators:
            return plan
        if plan.turn_with:
            self._guard.check_turn(box, plan.turn_with, self._config.settings.turn_limit)
        if plan.counts_for_guard:
            self._check_guard(box, plan.recipients)
        return plan

    def _may_be_work(self, box: Box, target: Target) -> bool:
        """Whether a file of this name is likely to post or close a task, which no guard stops."""
        if target.verb:
            return not self._addressing.plan(box, target, SendRequest()).counts_for_guard
        addressed = self._boxes.get(target.argument)
        return addressed is not None and addressed.is_board

    def _check_guard(self, sender: Box, recipients: list[Recipient]) -> None:
        self._guard.check(sender, recipients, self._config.settings.turn_limit)

    def _commit(
        self, accepted: AcceptedSend, plan: Plan, staged: bytes, summary: mime.Summary, stamp: int
    ) -> None:
        """Deliver a staged message, and record who owes no reply and what the guard counts."""
        head = summary.head
        if head.expects_reply and not head.is_task and not head.is_held:
            exempt = [*plan.exempt, *self._groups.staffed(plan.boxes, plan.sender)]
            exempt += self._ended_members.excused(plan.members)
            self._exemptions.add(summary.id, (box for box in exempt if box.exists))
        self._delivery.commit(staged, summary, stamp, accepted.path, is_awaited=accepted.seen)
        accepted.id = summary.id
        if plan.turn_with and not plan.is_operators:
            self._guard.count_turn(plan.sender, plan.turn_with)
        if plan.is_operators:
            for recipient in () if head.is_held else plan.recipients:  # Its release does that.
                self._guard.human_spoke(recipient)
        elif plan.counts_for_guard:
            self._guard.sent(plan.sender, plan.recipients)
        if not accepted.seen:
            for warning in self._warnings_at_send(plan, summary):
                with suppress(Refusal):  # A full disk must not turn a send into a refusal.
                    self._pagers.of(plan.sender).notify(warning)

    def _warnings_at_send(self, plan: Plan, summary: mime.Summary) -> list[str]:
        if not (summary.head.parent.id or summary.head.is_held):  # This spares a lookup.
            return self._groups.warnings(plan.boxes, plan.sender)
        row = self._find.get(plan.sender, summary.id)
        return self.warnings(plan.sender, row) if row else []

    def _repeat(self, accepted: AcceptedSend, retry: Retry, is_reworded: bool) -> None:
        """Answer a retry with the first id. A text that differs is kept like a refused one."""
        accepted.id = retry.id
        if is_reworded:
            self._reworded.add(retry.id)
            cause = Refusal(errno.EALREADY, _reworded(retry.id))
            self.refused(accepted.box, accepted.name, cause, accepted.path, accepted.seen)
        else:
            self._reworded.discard(retry.id)
            self._spool.discard(accepted.path)

    async def _send_large(
        self,
        accepted: AcceptedSend,
        plan: Plan | Retry,
        start: bytes,
        staged: bytes,
        stamp: int,
        settlers: list[Callable[[], None]],
    ) -> None:
        """Finish a large send in a worker, then call `settlers` to release those who wait."""
        box, path, target = accepted.box, accepted.path, target_of(accepted.name)
        try:
            if isinstance(plan, Plan):
                summary = await _in_worker(compose.stage, plan.recipe, path, staged)
                # Another try may have been committed meanwhile.
                retry = self._retries.find(box, target, parse_request(start, target.is_whole))
                if not retry:
                    self._commit(accepted, plan, staged, summary, stamp)
                    return
                os.unlink(staged)
                plan = retry
            self._repeat(accepted, plan, await _in_worker(plan.is_reworded, path, staged))
        except (Refusal, OSError) as error:
            accepted.refusal = Refusal.of(error)
            self.refused(box, accepted.name, accepted.refusal, path, seen=False)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(staged)
            for settle in settlers:
                settle()


def _reworded(id: str) -> str:
    return f"this key or Message-ID was sent as {id} with another text, which stands"


async def _in_worker(function: Callable[..., T], *arguments: object) -> T:
    """Call a function in a worker, and make a refusal of any unexpected exception.

    No request waits for this, so an exception that got out would end the server.
    """
    try:
        return await workers.in_worker(function, *arguments)
    except (Refusal, OSError):
        raise
    except Exception as error:
        log.exception("cannot make a message")
        raise Refusal(errno.EIO, "the server failed on this text; see logs/server.log") from error
