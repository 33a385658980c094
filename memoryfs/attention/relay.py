"""Handing the mail in outgoing/ to `sendmail`.

A file is renamed before `sendmail` gets it, so none goes twice. If the server dies before it
learns the outcome, the sender is told so at the next start.
"""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

import trio

from memoryfs.attention.office import Office
from memoryfs.attention.runner import Runner
from memoryfs.base import linux
from memoryfs.mail import headers, maildir, mime, syncer

_HANDED = ".handed"
_SECONDS = 30
_recipients_header = re.compile(rb"^Memoryfs-Recipients:.*\n(?:[ \t].*\n)*", re.M)


class Relay:
    def __init__(self, office: Office, runner: Runner) -> None:
        self._office, self._store, self._runner = office, office.store, runner
        self._folder = Path(office.store.home.outgoing)
        self._store.on_upkeep.append(self._look)  # so that no send pays for it

    def _look(self) -> None:
        if self._waiting():
            self._runner.request("sendmail", self._empty_folder)

    def _waiting(self) -> list[Path]:
        names = os.listdir(os.fsencode(self._folder))
        ours = (name for name in names if maildir.stamp_and_id(name.removesuffix(_HANDED.encode())))
        return [self._folder / os.fsdecode(name) for name in sorted(ours)]

    async def _empty_folder(self) -> None:
        for file in self._waiting():
            await trio.lowlevel.checkpoint()
            # An unmount waits for the one under way. A purge may have taken the file.
            with trio.CancelScope(shield=True), suppress(FileNotFoundError):
                await self._relay(file)

    async def _relay(self, file: Path) -> None:
        head, settings = mime.read_head(bytes(file)), self._store.settings
        addresses = [each for each in head.recipients if "@" in each]
        is_allowed = all(each.partition("@")[2] in settings.relay_domains for each in addresses)
        if file.suffix == _HANDED:
            fault = "the server stopped before sendmail answered, so it may have left all the same"
        elif not (is_allowed and settings.sendmail.strip()):
            fault = "config.toml no longer lets it leave this machine"
        else:
            file = file.rename(f"{file}{_HANDED}")
            fault = await self._hand_over(file, settings.sendmail, head.sender, addresses)
        if fault:
            self._tell_sender(file, head, addresses, fault)
        file.unlink()

    async def _hand_over(self, file: Path, sendmail: str, sender: str, to: list[str]) -> str:
        try:
            argv = [*shlex.split(sendmail), "-i", "-f", sender, "--", *to]
            # A file rather than a pipe: if we die, sendmail must not send half a message.
            with open(linux.memfd_create("message"), "w+b") as message:
                await trio.to_thread.run_sync(syncer.sync, bytes(self._folder))
                await trio.to_thread.run_sync(lambda: message.write(_for_other_hosts(file)))
                message.seek(0)
                outcome = await self._runner.run(argv, os.environ, _SECONDS, stdin=message)
        except (OSError, ValueError) as error:
            return f"sendmail could not start: {error}"
        return outcome.complaint and f"sendmail {outcome.complaint}"

    def _tell_sender(self, file: Path, head: headers.Head, to: list[str], fault: str) -> None:
        known = maildir.stamp_and_id(os.fsencode(file.name.removesuffix(_HANDED)))
        if known and (box := self._store.boxes.get(head.sender.partition("@")[0])):
            where = ", ".join(to[:3]) + ", …" * (len(to) > 3)
            self._office.fault(box, "relay", f"sending {known[1]} to {where} failed: {fault}")


def _for_other_hosts(file: Path) -> bytes:
    """Without the list of recipients, which names the members of groups."""
    return _recipients_header.sub(b"", file.read_bytes(), count=1)
