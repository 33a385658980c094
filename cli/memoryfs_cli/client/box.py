"""One box: sending, looking, reading and marking."""

import errno
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, Literal, Unpack

from memoryfs.base import limits

from . import peers, waiting
from .compose import Draft, checked_key, compose
from .errors import REMOUNT_SECONDS, CannotLook, NotFound, Refused, TimedOut, outlast
from .files import Alarms, Claim, Folder, utf8, write_all
from .records import Message, Outcome, Peer, Receipt, Record, Task, bare_id

_QUERY_BYTES = 1024  # A query is a folder's name, and FUSE passes none that is longer.

TaskView = Literal["", "open", "unfinished", "failed"]


class Box(Folder):
    """A box's folder. Get one from `connect`, or give the path of one that stands alone.

    An id may be any unique prefix, or a message's path. Every method raises `CannotLook`
    while the mount is down, and `Refused` with the server's reason when it says no.
    """

    def cannot_look(self) -> CannotLook:
        if os.path.exists(f"{os.path.dirname(self.path)}/.status"):
            return CannotLook(f"the box {self.path} has been removed; see `message who`")
        return super().cannot_look()

    def send(self, to: str | Sequence[str], body: str | bytes, **draft: Unpack[Draft]) -> str:
        """Send to one or more boxes. Returns the id once the message is on disk."""
        return self._submit("", to if isinstance(to, str) else ", ".join(to), body, draft)

    def reply(self, id: str, body: str | bytes, to_all: bool = False, **more: Unpack[Draft]) -> str:
        """Reply to the sender, or to everyone, in the same thread."""
        return self._submit(f"{'all' if to_all else 're'}:{bare_id(id)}", "", body, more)

    def task(self, to: str, body: str | bytes, **draft: Unpack[Draft]) -> str:
        """Post a task on the board of a project or a group, or give it to one box."""
        draft["task"] = True
        return self.send(to, body, **draft)

    def progress(self, id: str, body: str | bytes, **draft: Unpack[Draft]) -> str:
        """Say how a task or question is getting on. It stays open."""
        return self._submit(f"progress:{bare_id(id)}", "", body, draft)

    def fail(self, id: str, body: str | bytes, **draft: Unpack[Draft]) -> str:
        """Close a task or question as failed, and say why."""
        return self._submit(f"fail:{bare_id(id)}", "", body, draft)

    def pick(self, id: str | None = None) -> Message | None:
        """Take the oldest open task of this box's boards, or the one named. None if none is."""
        with self.picking(id) as claim:
            task = self.message(claim.ids[0]) if claim.ids else None
            claim.ack()
        return task

    @contextmanager
    def picking(self, id: str | None = None) -> Iterator[Claim]:
        """Take a task as `pick` does, and give its framed text. `ack` then marks it read."""
        with Claim(self, "pick" if id is None else f"by-id/{bare_id(id)}/pick") as claim:
            claim.read()
            yield claim

    def give(self, id: str, to: str) -> None:
        """Hand a task to another box. Given to its board, it is open again."""
        self.control("give", bare_id(id), to)

    def tasks(self, view: TaskView = "", limit: int | None = None) -> list[Task]:
        """List the newest tasks on this box's board: all, or the open, unfinished or failed."""
        are_few = limit is not None and limit <= limits.LATEST_TASKS
        return self.rows(os.path.join("tasks", view, "latest" if are_few else "", ".json"), limit)

    def tasks_since(self, seconds: float) -> list[Task]:
        """List this box's board without the tasks that were done before a Unix time."""
        return self.rows(f"tasks/since/{int(seconds)}/.json")

    def task_record(self, id: str) -> Task:
        """Return the record of a task that this box sent, holds or has on its board."""
        if not (text := self._by_id(id, "task")):
            raise NotFound(f"{id} is not a task; `message tasks` lists them")
        task: Task = json.loads(text)
        return task

    def unhold(self, id: str) -> None:
        """Deliver held mail now."""
        self.control("unhold", bare_id(id))

    def correct(self, id: str, body: str | bytes, **draft: Unpack[Draft]) -> str:
        """Replace a message that this box sent, for everyone who got it."""
        return self._submit(f"fix:{bare_id(id)}", "", body, draft)

    def withdraw(self, id: str) -> None:
        """Take back a message that this box sent. Its recipients are told."""
        self.control("withdraw", bare_id(id))

    def _submit(self, name: str, to: str, body: str | bytes, draft: Draft) -> str:
        """Compose a message and send it through `outbox/`, retrying across a quick remount."""
        key = checked_key(draft.get("key"))
        if not self.is_up():  # Checked first, so that the error can be sure nothing was sent.
            raise self.cannot_look()
        content = compose(to, body, f"<{key}@{self._own_domain}>", draft)
        file = f"outbox/{name or os.urandom(6).hex()}.eml"
        try:
            return outlast(lambda: self._post(file, content), REMOUNT_SECONDS)
        except CannotLook as error:
            advice = f"the message may have been sent, so repeat it with --key {key}"
            raise CannotLook(f"{error}; {advice}") from error

    @cached_property
    def _own_domain(self) -> str:
        # The box's name keeps two boxes' equal keys apart. The server allows for renames.
        return f"{self.name}.memoryfs.invalid"

    def _post(self, file: str, content: bytes) -> str:
        """Write a message to a file of the outbox, and read its id back."""
        with self.opened(file, os.O_RDWR | os.O_CREAT) as fd:
            try:
                write_all(fd, content)
            except (KeyboardInterrupt, SystemExit):
                os.ftruncate(fd, 0)  # Otherwise closing would send the part that was written.
                raise
            try:
                return os.read(fd, 64).decode().strip()
            except OSError as error:
                if error.errno == errno.EIO:  # Not a refusal: the message may have arrived.
                    raise CannotLook("the server cannot sync to its disk") from error
                raise

    def ask(
        self, to: str | Sequence[str], body: str, timeout: float | None = 90, **draft: Unpack[Draft]
    ) -> list[Message]:
        """Send a question and `wait` for every recipient's reply."""
        draft["expect_reply"] = True
        return self.wait(self.send(to, body, **draft), timeout=timeout)

    def wait(self, *ids: str, first: bool = False, timeout: float | None = 90) -> list[Message]:
        """Wait for the replies to these questions, by default all open ones, and mark them read.

        With `first`, one reply is enough. Raises `TimedOut` when the time is up, and sooner on an
        interrupt, a question back or a recipient's end. Raises `Failed` as soon as a task has
        failed. The replies so far then stay unread, as progress always does.
        """
        records = waiting.replies(self, ids, first, timeout, only_tasks_fail=True)
        replies = [self._with_body(each) for each in records if not waiting.is_progress(each)]
        self.mark("printed", *(reply["id"] for reply in replies))
        return replies

    def read(self) -> list[Message]:
        """Return up to eight unread messages, interrupts first, and mark them read. Never waits."""
        with Claim(self, "next") as claim:
            claim.read()
            messages = [self.message(id) for id in claim.ids]
            self.mark("printed", *claim.ids)  # Not `ack`, which would swallow the notices.
        return messages

    def take(self, timeout: float | None = None) -> Message:
        """Wait for one unread message and mark it read. No other reader gets it."""
        with self.claim("take", timeout) as claim:
            message = self.message(claim.ids[0])
            claim.ack()
        return message

    def claim(
        self,
        name: Literal["next", "take", "job", "receipts", "doorbell"],
        timeout: float | None = None,
        alarms: Alarms | None = None,
    ) -> Claim:
        """Read a file that hands something out, and hold what it gave. Use it in `with`.

        The wait goes on across a rename of the box and a quick remount.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        flags = os.O_RDONLY if name == "doorbell" else os.O_RDWR
        claim = Claim(self, name, flags)
        while True:
            with ExitStack() as unless_returned:
                unless_returned.enter_context(claim)
                try:
                    if not claim.read(deadline - time.monotonic(), alarms).startswith("renamed: "):
                        unless_returned.pop_all()
                        return claim
                except TimedOut:
                    raise TimedOut(f"no mail came in {timeout:g} s") from None
                except CannotLook:
                    pass
            claim = outlast(lambda: Claim(self, name, flags), REMOUNT_SECONDS)

    def records(self, folder: str = "inbox", limit: int | None = None) -> list[Record]:
        """List the newest messages of a folder, such as `unread` or `by-tag/ci`. Marks nothing."""
        return self.rows(f"{folder}/.json", limit, f"this box has no {folder}/")

    def count(self, folder: str = "inbox") -> int:
        """Count the messages in a folder."""
        return int(self.content(f"{folder}/.count"))

    def newest(self, folders: Sequence[str], limit: int | None) -> tuple[list[Record], int]:
        """Return the newest `limit` messages of these folders together, and their total count."""
        found: dict[str, Record] = {}
        unlisted = 0
        for folder in folders:
            records = self.records(folder, limit)
            found |= {record["id"]: record for record in records}
            if len(records) == limit:
                unlisted += max(self.count(folder) - len(records), 0)
        merged = sorted(found.values(), key=lambda record: record["time"], reverse=True)
        return merged[:limit], len(merged) + unlisted

    def search(self, query: str, limit: int | None = None) -> list[Record]:
        """List the newest messages and notes that match a notmuch query."""
        return self.records(search_folder(query), limit)

    def record(self, id: str) -> Record:
        """Return a message's record, which is everything but its body."""
        record: Record = json.loads(self._by_id(id, ".json"))
        return record

    def sent_record(self, id: str) -> Record:
        """Return a message's record, or raise `Refused` if this box did not send it."""
        record = self.record(id)
        if record["folder"] not in ("sent", "held") and record["from"] != self.name:
            raise Refused(f"{id} is not a message that this box sent; see `message list --sent`")
        return record

    def message(self, id: str) -> Message:
        """Return one message with its whole body. Marks nothing."""
        return self._with_body(self.record(id))

    def _with_body(self, record: Record) -> Message:
        return {**record, "body": self._by_id(record["id"], "message").partition("\n\n")[2]}

    def quoted(self, id: str) -> str:
        """Return one message as `next` shows it: fenced, and safe for a terminal or a model."""
        return self._by_id(id, "quoted")

    def attachment(self, id: str, name: str) -> bytes:
        """Return the exact bytes of one of a record's `attachments`."""
        return self.content(f"by-id/{bare_id(id)}/parts/{os.path.basename(name)}")

    def receipts(self, id: str) -> list[Receipt]:
        """List how far each recipient has got with a message that this box sent."""
        return [json.loads(line) for line in self._by_id(id, "receipts.json").splitlines()]

    def outcome(self, id: str) -> Outcome:
        """Return a sent message's record, receipts, replies and task, all as of one moment."""
        outcome: Outcome = json.loads(self._by_id(id, "outcome.json"))
        return outcome

    def warnings(self, id: str) -> list[str]:
        """List the warnings about a sent message: who will not read it soon, for instance."""
        return self._by_id(id, "warnings").splitlines()

    def _by_id(self, id: str, name: str) -> str:
        missing = f"this box holds no message {id}; `message list --all` shows the ids"
        return self.content(f"by-id/{bare_id(id)}/{name}", missing).decode(errors="replace")

    def mark(
        self, verb: Literal["read", "printed", "unread", "archive", "unarchive"], *ids: str
    ) -> None:
        """Mark messages, in this box only. `printed` is `read`, which a session must confirm."""
        if ids:
            self.control(verb, *map(bare_id, ids))

    def tag(self, id: str, *changes: str) -> None:
        """Set and clear tags: `tag(id, "+ci", "-todo")`."""
        self.control("tag", *changes, bare_id(id))

    def control(self, *words: str) -> None:
        """Write a line to `ctl`: `control("state", "busy")`."""
        self.command("ctl", *words)

    def status(self) -> dict[str, Any]:
        """Return the box's `status.json`."""
        status: dict[str, Any] = json.loads(self.content("status.json"))
        return status

    @property
    def name(self) -> str:
        """The box's address now, also after a rename."""
        return str(self.status()["box"])

    def who(self, everything: bool = False) -> list[Peer]:
        """List the boxes to write to. `everything` adds ended and other projects' sessions."""
        return peers.seen_from(self, self.name, everything)


def search_folder(query: str) -> str:
    """Return the path, within a box, of the folder that holds the results of `query`."""
    name = query.replace("%", "%25").replace("/", "%2F")
    if not name.strip(". \t\n") or "\0" in name or len(utf8(name)) > _QUERY_BYTES:
        raise Refused(f"a query is 1 to {_QUERY_BYTES:,} bytes of words, such as `from:bob deploy`")
    return f"search/{name}"
