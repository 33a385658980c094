"""Waking a box whose mail nobody is there to read, and the operator for a notice."""

import errno
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

import trio

from memoryfs.attention.doorbell import SILENT_STATES
from memoryfs.attention.pager import StateReported
from memoryfs.attention.pagers import Pagers
from memoryfs.base.clock import now, when
from memoryfs.base.config import Config, SettingsChanged
from memoryfs.base.home import Home
from memoryfs.base.names import OPERATOR
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line
from memoryfs.base.variables import login_variables, named_variables
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.events import Change, MailChanged, MailReceived
from memoryfs.catalog.ringing import Ringing
from memoryfs.catalog.rows import Row
from memoryfs.maildirs.delivery import Delivery
from memoryfs.maildirs.freshness import Freshness
from memoryfs.runtime.runner import Runner, append_to_log, locked
from memoryfs.runtime.syncer import Syncer
from memoryfs.triggers import webhook
from memoryfs.triggers.wake_table import Wake, entry_for, is_prefix

_OPEN_STATES = ("idle", "blocked", "busy")
_PAGED_SECONDS = 60  # how long a listener that was paged has to read the mail
_RETURN_SECONDS = 1  # how long a listener may be away between two waits


@dataclass
class _Due:
    """A box's unread mail, from `first_seq` on, for which its wake has not run yet."""

    first_seq: int
    listened_at: float = -inf  # when a listener was last seen, on trio's clock
    ended_at: float = -inf  # when its session ended, which voids the pages before that


class Wakes:
    """Runs each box's wake for its unread mail, as soon as nothing holds that back."""

    def __init__(
        self,
        home: Home,
        config: Config,
        syncer: Syncer,
        boxes: Boxes,
        catalog: Catalog,
        ringing: Ringing,
        delivery: Delivery,
        freshness: Freshness,
        pagers: Pagers,
        runner: Runner,
        mount: str,
    ) -> None:
        self._home = home
        self._config = config
        self._syncer = syncer
        self._boxes = boxes
        self._catalog = catalog
        self._ringing = ringing
        self._delivery = delivery
        self._freshness = freshness
        self._pagers = pagers
        self._runner = runner
        self._mount = mount
        self._table: dict[str, Wake] = {}
        self._due: dict[Box, _Due] = {}
        self._covered: dict[Box, int] = {}  # the newest seq when the last run began
        self._due_at_end: dict[Box, int] = {}  # by box, the seq to wake for when its session ends
        self._notices: dict[Box, list[str]] = {}  # those for which the wake has not run yet
        self._trials: dict[Box, list[str]] = {}  # the tickets of those who wait for `--fire`
        self._verdicts: dict[str, str | None] = {}  # by ticket

    def start(self) -> None:
        """Read the wakes, and run those whose mail came while nothing was mounted."""
        self._load()
        for box in filter(self._entry, self.boxes()):
            if seq := self._ringing.first_since(box, box.properties.woken):
                self._add_due(box, seq)
            if box.properties.has_unwoken_notice:
                self._notices[box] = list(self._pagers.of(box).notices.texts)
            self._review(box)

    def boxes(self) -> list[Box]:
        """List the boxes that config.toml has a wake for, even a faulty one, mounted or not."""
        keys = {name.lower() for name in self._config.settings.wake}
        found = {
            b for b in self._boxes.starting_with(keys) if entry_for(self._boxes.names_of(b), keys)
        }
        if OPERATOR in keys and (operator := self._boxes.get(OPERATOR)):
            found.add(operator)
        return sorted(found, key=str)

    def has_any(self, box: Box) -> bool:
        """Whether the box has a wake, for whichever senders."""
        return bool(self._entry(box))

    def is_set(self, box: Box, sender: Box) -> bool:
        """Whether mail from `sender` runs a wake of this box."""
        if not (name := self._entry(box)):
            return False
        senders = self._table[name].senders
        return not senders or sender in map(self._boxes.get, senders)

    def wake_for_notice(self, box: Box, text: str) -> None:
        """Run the box's wake for a notice that it has just got, whichever senders it is for."""
        if self._entry(box):
            self._notices.setdefault(box, []).append(text)
            self._review(box)

    def settings_changed(self, event: SettingsChanged) -> None:
        self._load()

    def mail_received(self, event: MailReceived) -> None:
        self._became_unread(event.box, event.row)

    def mail_changed(self, event: MailChanged) -> None:
        if event.change is Change.UNREAD and not self._was_covered(event.box, event.row):
            self._became_unread(event.box, event.row)

    def state_reported(self, event: StateReported) -> None:
        """Review a box whose state changed. Mail that woke an open session is due at its end."""
        pager = event.pager
        box = pager.box
        if pager.reported == "dormant":
            if box in self._due_at_end:
                self._add_due(box, self._due_at_end.pop(box))
            if box in self._due:
                self._due[box].ended_at = trio.current_time()
        self._review(box)

    def review_all(self) -> None:
        """Look at every due box again, since no event tells that a snooze is over."""
        for box in [*self._due, *self._notices]:
            self._review(box)

    async def fire(self, name: str, ticket: str) -> str | None:
        """Run a box's wake regardless of mail and state, for `memoryfs wake --fire`.

        The caller polls with the same ticket. It gets None until the run is over, and then the
        fault, which is empty after a success. Waiting here would block other admin requests.
        """
        if ticket not in self._verdicts:
            await self._freshness.wait()
            if not self._entry(box := self._boxes.named(name)):
                raise Refusal(errno.ENOENT, f"{box} has no wake; see `memoryfs wake --list`")
            self._verdicts[ticket] = None
            self._trials.setdefault(box, []).append(ticket)
            self._request(box)
        return None if self._verdicts[ticket] is None else self._verdicts.pop(ticket)

    def _load(self) -> None:
        self._table = {}
        for name, entry in self._config.settings.wake.items():
            try:
                self._table[name.lower()] = Wake.parse(entry)
            except ValueError as error:
                self._log(f"{name}: its entry in config.toml is ignored: {error}")

    def _entry(self, box: Box) -> str | None:
        is_operators = box is self._boxes.get(OPERATOR)
        if is_operators and OPERATOR in self._table:
            return OPERATOR
        return entry_for(self._boxes.names_of(box), self._table)

    def _became_unread(self, box: Box, row: Row) -> None:
        if self._table and row.priority >= 0 and self._entry(box):
            self._add_due(box, row.seq).listened_at = -inf  # With no listener now, it fires now.
            self._review(box)

    def _was_covered(self, box: Box, row: Row) -> bool:
        return row.seq <= self._covered.get(box, 0) or row.stamp <= box.properties.woken

    def _add_due(self, box: Box, seq: int) -> _Due:
        due = self._due.setdefault(box, _Due(seq))
        due.first_seq = min(due.first_seq, seq)
        return due

    def _review(self, box: Box) -> None:
        if self._ready_mail(box) or self._ready_notices(box):
            self._request(box)

    def _ready_notices(self, box: Box) -> list[str]:
        """Give the notices to name in a run now. One that has been read is no longer due."""
        if box not in self._notices:
            return []
        unread = self._pagers.of(box).notices.texts if box.exists and self._entry(box) else []
        due = self._notices[box] = [text for text in unread if text in self._notices[box]]
        if not due:
            del self._notices[box]
        return due if due and self._pagers.of(box).state not in SILENT_STATES else []

    def _save(self, box: Box, **changes: Any) -> None:
        with suppress(Refusal):  # On a full disk, the worst is a run too many or few at a restart.
            self._boxes.save(box, replace(box.properties, **changes))

    def _ready_mail(self, box: Box) -> Row | None:
        """Give the mail to name in a run now, if any. A box with none left is no longer due."""
        if not box.exists:
            self._due.pop(box, None)
        if not (due := self._due.get(box)):
            return None
        pager, time = self._pagers.of(box), trio.current_time()
        if pager.listening:
            due.listened_at = time
        if time < due.listened_at + _RETURN_SECONDS or pager.state in ("busy", *SILENT_STATES):
            return None
        name = self._entry(box)
        if not name or not (row := self._unread_from(box, name, due.first_seq)):
            del self._due[box]
            return None
        if pager.doorbell.rang_at > max(due.ended_at, time - _PAGED_SECONDS):
            return self._unread_from(box, name, max(due.first_seq, pager.doorbell.rung_seq + 1))
        return row

    def _unread_from(self, box: Box, name: str, seq: int) -> Row | None:
        """Give the newest interrupt that this wake is for, or else the newest message."""
        senders = self._table[name].senders
        boxes = filter(None, map(self._boxes.get, senders))
        authors: list[int | str] = [each.number for each in boxes]
        authors += [each for each in senders if "@" in each]
        return self._ringing.most_urgent(box, seq, authors if senders else None)

    def _request(self, box: Box) -> None:
        self._runner.request(box, partial(self._attend, box))

    async def _attend(self, box: Box) -> None:
        """Run the box's wake under its lock if it is still wanted, and answer any `--fire`."""
        tickets, fault = self._trials.pop(box, []), "it could not be started"
        lock_file = f"{self._home.state}/wake-{box.number}.running"
        try:
            async with locked(lock_file) as lock:
                row, notices = self._ready_mail(box), self._ready_notices(box)
                if (row or notices or tickets) and (name := box.exists and self._entry(box)):
                    fault = await self._run(box, name, row, notices, lock)
                os.unlink(lock_file)  # Boxes come and go, and only this task waits for it.
        finally:
            self._verdicts |= dict.fromkeys(tickets, fault)

    def _cover(self, box: Box) -> None:
        """Note that a run begins for all of the box's due mail."""
        first_seq = self._due.pop(box).first_seq
        self._covered[box] = self._catalog.last_seq
        if self._pagers.of(box).reported in _OPEN_STATES:
            # A wake that resumes conversations leaves an open one alone, so it gets another run.
            self._due_at_end.setdefault(box, first_seq)

    async def _run(
        self, box: Box, name: str, row: Row | None, notices: list[str], lock: int
    ) -> str:
        """Run the command or call the webhook. Return the fault, which is empty after a success."""
        wake = self._table[name]
        if row:
            self._cover(box)
        if notices:
            del self._notices[box]
        is_last_run = row and box not in self._due_at_end
        started = max(now(), self._delivery.last_stamp)
        await self._syncer.flush(concerning=row.id if row else f"/{box.name}/")
        record = row.record if row else {"from": "memoryfs", "id": ""}
        news = {
            "box": box.name,
            "sender": record["from"],
            "id": record["id"],
            "topic": record.get("topic", ""),
            "interrupt": bool(row and row.priority > 0),
        }
        if notices:
            news["notice"] = "\n".join(notices)
        if wake.webhook:
            fault = await webhook.call(wake, news | ({"via": name} if is_prefix(name) else {}))
        elif missing := [each for each in wake.inherited if each not in os.environ]:
            fault = f"needs {', '.join(missing)}: set that, and then unmount and mount"
        else:
            argv, folder = ["/bin/sh", "-c", wake.command], os.path.expanduser("~")
            variables = self._variables(box, wake, news)
            outcome = await self._runner.run(argv, variables, wake.timeout, folder, lock=lock)
            fault = outcome.complaint
        if is_last_run and not fault:  # Only now, so that the next mount makes up for a bad run.
            self._save(box, woken=started)
        if notices and not fault and box not in self._notices:
            self._save(box, has_unwoken_notice=False)
        if fault:
            fault = f"the {'webhook' if wake.webhook else 'command'} {fault}"
            self._log(f"{box} {record['id'] or '-'}: {fault}")
        return fault

    def _variables(self, box: Box, wake: Wake, news: dict[str, object]) -> dict[str, str]:
        ours = {
            "HOME": self._home.path,
            "MOUNT": self._mount,
            "BOX": box.name,
            "WAKE_FROM": news["sender"],
            "WAKE_MSG": news["id"],
            "WAKE_TOPIC": news["topic"],
            "WAKE_INTERRUPT": "1" if news["interrupt"] else "0",
            "WAKE_SESSION": box.properties.session,
        }
        if "notice" in news:
            ours["WAKE_NOTICE"] = news["notice"]
        given = login_variables() | named_variables(wake.inherited) | wake.assigned
        return given | {f"MEMORYFS_{name}": str(value) for name, value in ours.items()}

    def _log(self, text: str) -> None:
        line = f"{when(now())} {one_line(text)}\n"
        append_to_log(f"{self._home.logs}/wake.log", line.encode())
