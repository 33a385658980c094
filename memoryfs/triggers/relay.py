"""Handing the mail in outgoing/ to `sendmail`.

A file is renamed before `sendmail` gets it, so none goes twice: it is tried again only when
`sendmail` is known not to have taken it. If the server dies before it learns the outcome, the
sender is told so at the next start.

A `sendmail` that ends in `deliver --envelope` leads straight to another memoryfs, as a rule by ssh.
That shows a repeat once, so whatever it has not answered is simply tried again.
"""

import os
import re
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import trio

from memoryfs.attention.pagers import Pagers
from memoryfs.base import linux
from memoryfs.base.clock import now
from memoryfs.base.config import Config
from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.base.variables import login_variables
from memoryfs.boxes.boxes import Boxes
from memoryfs.formats import compose, headers, maildir, mime
from memoryfs.maildirs.drop import drop
from memoryfs.runtime import syncer
from memoryfs.runtime.runner import Outcome, Runner

_SECONDS = 30
_FIRST_PAUSE_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 300
_MAY_HAVE_LEFT = "so it may have left all the same"
_DIRECT_ENDING = ["deliver", "--envelope"]
_FINAL_STATUSES = (os.EX_DATAERR, os.EX_NOUSER)  # of `memoryfs deliver`; ssh fails with 255
_file_name = re.compile(r"(.*\.memoryfs)(?:[+.](handed|deferred|restored))?")
_recipients_header = re.compile(rb"^Memoryfs-Recipients:.*\n(?:[ \t].*\n)*", re.M)


class _Outgoing(NamedTuple):
    """A message in outgoing/, as the name of its file describes it."""

    file: Path
    unique: str
    stage: str  # "new", "handed", "deferred" or "restored"
    stamp: int
    id: str

    def moved_to(self, stage: str) -> "_Outgoing":
        # A purge finds the file by what stands before the plus.
        file = self.file.rename(self.file.with_name(f"{self.unique}+{stage}"))
        return self._replace(file=file, stage=stage)


class _Failure(NamedTuple):
    """Why `sendmail` did not take a message, and whether it is safe to try again."""

    cause: str
    can_retry: bool = False


class _Retry(NamedTuple):
    """When a deferred message is tried next, and last, on trio's clock."""

    at: float
    pause: float
    last_at: float


class Relay:
    """Gives each outgoing message to `sendmail`, and bounces those that it will not take."""

    def __init__(
        self, home: Home, config: Config, boxes: Boxes, pagers: Pagers, runner: Runner
    ) -> None:
        self._home = home
        self._config = config
        self._boxes = boxes
        self._pagers = pagers
        self._runner = runner
        self._folder = Path(home.outgoing)
        self._retries: dict[str, _Retry] = {}  # by unique name
        self._under_way: set[str] = set()
        self._settled: dict[str, set[str]] = {}  # by unique name, addresses that need no more tries

    def look(self) -> None:
        """Start relaying what is due in outgoing/. A timer calls this, so no send waits for it."""
        # Retries have a queue of their own, so that they never hold up new mail.
        for deferred in {each.stage == "deferred" for each in self._due()}:
            self._runner.request(("sendmail", deferred), partial(self._send_due, deferred))

    def _due(self) -> list[_Outgoing]:
        due = []
        for match in filter(None, map(_file_name.fullmatch, sorted(os.listdir(self._folder)))):
            name, unique, stage = match[0], match[1], match[2] or "new"
            retry = self._retries.get(unique)
            if unique in self._under_way or (retry and retry.at > trio.current_time()):
                continue
            if known := maildir.stamp_and_id(os.fsencode(unique)):
                due.append(_Outgoing(self._folder / name, unique, stage, *known))
        return due

    async def _send_due(self, deferred: bool) -> None:
        for message in [each for each in self._due() if (each.stage == "deferred") == deferred]:
            await trio.lowlevel.checkpoint()
            self._under_way.add(message.unique)
            try:
                # An unmount waits for the one under way. A purge may have taken the file.
                with trio.CancelScope(shield=True), suppress(FileNotFoundError):
                    await self._relay(message)
            finally:
                self._under_way.remove(message.unique)

    async def _relay(self, message: _Outgoing) -> None:
        head, settings = mime.read_head(bytes(message.file)), self._config.settings
        to = [each for each in head.recipients if "@" in each]
        is_allowed = all(each.partition("@")[2] in settings.relay_domains for each in to)
        is_first_try = message.stage == "new"
        failure: _Failure | None
        if message.stage == "handed":
            failure = _Failure(f"the server stopped before sendmail answered, {_MAY_HAVE_LEFT}")
        elif message.stage == "restored":
            failure = _Failure(f"it was waiting when the backup was made, {_MAY_HAVE_LEFT}")
        elif not (is_allowed and settings.sendmail.strip()):
            failure = _Failure("config.toml no longer lets it leave this machine")
        elif settings.sendmail.split()[-2:] == _DIRECT_ENDING:
            failure = await self._deliver_directly(message, head, settings.sendmail, to)
        else:
            message = message.moved_to("handed")
            failure = await self._hand_over(message.file, settings.sendmail, head.sender, to)
        if failure and failure.can_retry and self._plan_retry(message):
            message.moved_to("deferred")
            if is_first_try:
                self._tell_of_delay(message, head, failure.cause)
            return
        self._retries.pop(message.unique, None)
        settled = self._settled.pop(message.unique, set())
        if failure:
            for address in (each for each in to if each not in settled):
                await self._bounce(message, head, address, failure.cause)
        message.file.unlink()

    async def _deliver_directly(
        self, message: _Outgoing, head: headers.Head, sendmail: str, to: list[str]
    ) -> _Failure | None:
        """Run the command for each address that is left, and bounce those that are refused."""
        settled = self._settled.setdefault(message.unique, set())
        unreachable: dict[str, _Failure] = {}  # by domain
        raw = await trio.to_thread.run_sync(_for_other_hosts, message.file)
        for address in to:
            domain = address.partition("@")[2]  # It is one of relay_domains.
            if address in settled or domain in unreachable:
                continue
            try:
                argv = shlex.split(sendmail.replace("{domain}", domain))
                # The address goes in the input, since ssh hands its arguments to a shell.
                outcome, _ = await self._run(argv, f"{len(raw)} {address}\n".encode() + raw)
            except (OSError, ValueError) as error:
                return _Failure(f"sendmail could not start: {error}", can_retry=True)
            if outcome.status in _FINAL_STATUSES:
                await self._bounce(message, head, address, f"sendmail {outcome.complaint}")
            elif outcome.fault:
                unreachable[domain] = _Failure(f"sendmail {outcome.complaint}", can_retry=True)
                continue
            settled.add(address)
        return next(iter(unreachable.values()), None)

    async def _run(self, argv: list[str], text: bytes) -> tuple[Outcome, bool]:
        """Run a program on a text. Gives its outcome, and whether it has read any of the text."""
        # A file rather than a pipe: if we die, sendmail must not send half a message.
        with open(linux.memfd_create("message"), "w+b") as file:
            await trio.to_thread.run_sync(file.write, text)
            file.seek(0)
            outcome = await self._runner.run(argv, login_variables(), _SECONDS, stdin=file)
            return outcome, os.lseek(file.fileno(), 0, os.SEEK_CUR) > 0

    async def _hand_over(
        self, file: Path, sendmail: str, sender: str, to: list[str]
    ) -> _Failure | None:
        try:
            argv = [*shlex.split(sendmail), "-i", "-f", sender, "--", *to]
            await trio.to_thread.run_sync(syncer.sync, bytes(self._folder))
            raw = await trio.to_thread.run_sync(_for_other_hosts, file)
            outcome, was_read = await self._run(argv, raw)
        except (OSError, ValueError) as error:
            return _Failure(f"sendmail could not start: {error}", can_retry=True)
        if not outcome.fault:
            return None
        cause = f"sendmail {outcome.complaint}"
        if outcome.status is not None and outcome.status > 0:
            return _Failure(cause, can_retry=outcome.status == os.EX_TEMPFAIL)
        if was_read:
            return _Failure(f"{cause}; it had read the message, {_MAY_HAVE_LEFT}")
        return _Failure(cause, can_retry=True)

    def _plan_retry(self, message: _Outgoing) -> bool:
        """Set the time of the next try. False if the time for tries is over."""
        time = trio.current_time()
        if before := self._retries.get(message.unique):
            pause, last_at = min(2 * before.pause, _LONGEST_PAUSE_SECONDS), before.last_at
        else:  # Counted from the send, so that a remount does not start it again.
            sent_at = time - (now() - message.stamp) / 1_000_000
            last_at = sent_at + 60 * self._config.settings.sendmail_retry_minutes
            pause = _FIRST_PAUSE_SECONDS
        self._retries[message.unique] = _Retry(min(time + pause, last_at), pause, last_at)
        return time < last_at

    def _tell_of_delay(self, message: _Outgoing, head: headers.Head, cause: str) -> None:
        if box := self._boxes.get(head.sender.partition("@")[0]):
            minutes = self._config.settings.sendmail_retry_minutes
            plan = f"it is tried again for {minutes:g} minutes, so do not send it again"
            self._pagers.of(box).report_fault("relay", f"{message.id} is delayed; {plan}: {cause}")

    async def _bounce(
        self, message: _Outgoing, head: headers.Head, address: str, cause: str
    ) -> None:
        """Give the sender an error as a reply from the address, which ends a wait for it."""
        text = f"sending {message.id} to {address} failed: {cause}"
        fields = {
            "From": address,
            "To": head.sender,
            "Date": head.date,
            "Subject": f"Not delivered: {head.subject}",
            "In-Reply-To": f"<{head.message_id}>",
            "Status": "error",
            "Auto-Submitted": "auto-replied",
        }
        body = f"{text}\n\nmemoryfs wrote this reply, not {address}.\n"
        raw = compose.plain_message(fields, body.encode(errors="replace"))
        if box := self._boxes.get(head.sender.partition("@")[0]):
            self._pagers.of(box).errors.add("relay", text)
            with suppress(Refusal):  # The box may be removed meanwhile.
                await trio.to_thread.run_sync(drop, self._home, box.name, raw)


def mark_restored(home: Home) -> None:
    """Keep a restored home from sending what the original may have sent since the backup."""
    for file in list(Path(home.outgoing).iterdir()):
        if match := _file_name.fullmatch(file.name):
            file.rename(file.with_name(f"{match[1]}+restored"))


def _for_other_hosts(file: Path) -> bytes:
    """Read a message without its list of recipients, which would reveal the members of groups."""
    return _recipients_header.sub(b"", file.read_bytes(), count=1)
