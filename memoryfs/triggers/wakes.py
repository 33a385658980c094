"""Waking a box whose mail nobody is there to read."""

import errno
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf

import trio

from memoryfs.attention.doorbell import SILENT_STATES
from memoryfs.attention.pager import Pager
from memoryfs.attention.pagers import Pagers
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import now, one_line, when
from memoryfs.base.variables import login_variables, named_variables
from memoryfs.boxes.boxes import Box
from memoryfs.catalog.rows import Row
from memoryfs.catalog.views import ANY_OF
from memoryfs.runtime.runner import Runner, append_to_log, locked
from memoryfs.triggers import webhook
from memoryfs.triggers.wake_table import Wake, entry_for, is_prefix

_RINGING = "INDEXED BY ringing WHERE box = ? AND unread AND priority >= 0"
_WOKEN = "woken"  # a box's property: when its wake last ran well
_OPEN_STATES = ("idle", "blocked", "busy")
_PAGED_SECONDS = 60  # how long a listener that was paged has to read the mail
_RETURN_SECONDS = 1  # how long a listener may be away between two waits


@dataclass
class _Due:
    """A box's mail that no run has covered."""

    first_seq: int
    listened_at: float = -inf  # when a listener was last seen, on trio's clock
    ended_at: float = -inf  # when its session ended, which voids the pages before that


class Wakes:
    """Runs each box's wake for its unread mail, as soon as nothing holds that back."""

    def __init__(self, pagers: Pagers, runner: Runner) -> None:
        self._pagers, self._store, self._runner = pagers, pagers.store, runner
        self._table: dict[str, Wake] = {}
        self._due: dict[Box, _Due] = {}
        self._covered: dict[Box, int] = {}  # the newest seq when the last run began
        self._due_at_end: dict[Box, int] = {}  # the first seq that ran beside an open session
        self._trials: dict[Box, list[str]] = {}  # the tickets of those who wait for `--fire`
        self._verdicts: dict[str, str | None] = {}  # by ticket
        self._load()
        self._store.on_settings.append(self._load)
        self._store.filing.observers.append(self._mail_changed)
        self._store.on_upkeep.append(self._review_all)  # No event tells that a snooze is over.
        pagers.on_state.append(self._state_changed)
        for box in filter(self._entry, self._store.boxes):  # Mail may have come while unmounted.
            missed = f"SELECT min(seq) FROM mail {_RINGING} AND stamp > ?"
            if seq := self._store.catalog.value(missed, box.number, box.properties.get(_WOKEN, 0)):
                self._add_due(box, seq)
                self._review(box)

    async def fire(self, progress: object, name: str, ticket: str) -> str | None:
        """Start a run regardless of mail and state. Asked again, gives its fault once it is over.

        It does not wait, since no other admin request is served meanwhile.
        """
        if ticket not in self._verdicts:
            self._store.watcher.drain()
            if not self._entry(box := self._store.boxes.named(name)):
                raise Refusal(errno.ENOENT, f"{box} has no wake; see `memoryfs wake --list`")
            self._verdicts[ticket] = None
            self._trials.setdefault(box, []).append(ticket)
            self._request(box)
        return None if self._verdicts[ticket] is None else self._verdicts.pop(ticket)

    def _load(self) -> None:
        self._table = {}
        for name, entry in self._store.settings.wake.items():
            try:
                self._table[name.lower()] = Wake.parse(entry)
            except ValueError as error:
                self._log(f"{name}: its entry in config.toml is ignored: {error}")

    def _entry(self, box: Box) -> str | None:
        former = self._store.boxes.former_names.items()
        names = [box.name, *(name for name, number in former if number == box.number)]
        return entry_for(names, self._table)

    def _mail_changed(self, what: str, box: Box, row: Row) -> None:
        if not self._table or row.priority < 0:
            return
        is_news = what == "received" or (what == "unread" and not self._was_covered(box, row))
        if is_news and self._entry(box):
            self._add_due(box, row.seq).listened_at = -inf  # With no listener now, it fires now.
            self._review(box)

    def _was_covered(self, box: Box, row: Row) -> bool:
        return row.seq <= self._covered.get(box, 0) or row.stamp <= box.properties.get(_WOKEN, 0)

    def _state_changed(self, pager: Pager, before: str) -> None:
        box = pager.box
        if pager.reported == "dormant":
            if box in self._due_at_end:
                self._add_due(box, self._due_at_end.pop(box))
            if box in self._due:
                self._due[box].ended_at = trio.current_time()
        self._review(box)

    def _add_due(self, box: Box, seq: int) -> _Due:
        due = self._due.setdefault(box, _Due(seq))
        due.first_seq = min(due.first_seq, seq)
        return due

    def _review_all(self) -> None:
        for box in list(self._due):
            self._review(box)

    def _review(self, box: Box) -> None:
        if self._ready_mail(box):
            self._request(box)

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
        boxes = filter(None, map(self._store.boxes.get, senders))
        authors = [each.number for each in boxes] + [each for each in senders if "@" in each]
        return self._store.catalog.row(
            f"{_RINGING} AND seq >= ? AND (? OR author {ANY_OF}) ORDER BY priority DESC, seq DESC",
            *(box.number, seq, not senders, json.dumps(authors)),
        )

    def _request(self, box: Box) -> None:
        self._runner.request(box, partial(self._attend, box))

    async def _attend(self, box: Box) -> None:
        tickets, fault = self._trials.pop(box, []), "it could not be started"
        lock_file = f"{self._store.home.state}/wake-{box.number}.running"
        try:
            async with locked(lock_file) as lock:
                row = self._ready_mail(box)
                if (row or tickets) and (name := box.exists and self._entry(box)):
                    fault = await self._run(box, name, row, lock)
                os.unlink(lock_file)  # Boxes come and go, and only this task waits for it.
        finally:
            self._verdicts |= dict.fromkeys(tickets, fault)

    def _cover(self, box: Box) -> None:
        """Note that a run begins for all of the box's due mail."""
        first_seq = self._due.pop(box).first_seq
        self._covered[box] = self._store.catalog.last_seq
        if self._pagers.of(box).reported in _OPEN_STATES:
            # A wake that resumes conversations leaves an open one alone, so it gets another run.
            self._due_at_end.setdefault(box, first_seq)

    async def _run(self, box: Box, name: str, row: Row | None, lock: int) -> str:
        wake = self._table[name]
        if row:
            self._cover(box)
        is_last_run = row and box not in self._due_at_end
        started = max(now(), self._store.delivery.last_stamp)
        await self._store.syncer.flush(concerning=row.id if row else f"/{box.name}/")
        record = row.record if row else {"from": "memoryfs", "id": ""}
        news = {
            "box": box.name,
            "sender": record["from"],
            "id": record["id"],
            "topic": record.get("topic", ""),
            "interrupt": bool(row and row.priority > 0),
        }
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
            with suppress(Refusal):
                self._store.boxes.set_property(box, _WOKEN, started)
        if fault:
            fault = f"the {'webhook' if wake.webhook else 'command'} {fault}"
            self._log(f"{box} {record['id'] or '-'}: {fault}")
        return fault

    def _variables(self, box: Box, wake: Wake, news: dict[str, object]) -> dict[str, str]:
        ours = {
            "HOME": self._store.home.path,
            "MOUNT": self._pagers.mount,
            "BOX": box.name,
            "WAKE_FROM": news["sender"],
            "WAKE_MSG": news["id"],
            "WAKE_TOPIC": news["topic"],
            "WAKE_INTERRUPT": "1" if news["interrupt"] else "0",
            "WAKE_SESSION": box.properties.get("session", ""),
        }
        given = login_variables() | named_variables(wake.inherited) | wake.assigned
        return given | {f"MEMORYFS_{name}": str(value) for name, value in ours.items()}

    def _log(self, text: str) -> None:
        line = f"{when(now())} {one_line(text)}\n"
        append_to_log(f"{self._store.home.logs}/wake.log", line.encode())
