"""From a send request to a plan: who gets the message, and under which headers."""

import errno
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from email.utils import formatdate
from functools import lru_cache
from time import time

from memoryfs.base import limits
from memoryfs.base.config import Config
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.box import Box, reached, subscribers
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.exemptions import Exemptions
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import EXTERNAL, Place, Row, priority_name
from memoryfs.formats import headers, maildir, mime
from memoryfs.formats.compose import Fields, Recipe, new_message_id
from memoryfs.formats.maildir import SEEN, Origin
from memoryfs.formats.send_request import SendRequest, Target
from memoryfs.sending.task_rules import TaskRules

Recipient = Box | str  # a string is an address on another host

EVERYONE = "@all"
EVERYONE_FIELD = "Memoryfs-All"  # says that To was written so, for a retry to compare

_remote_address = re.compile(r"[a-z0-9][a-z0-9._+-]{0,63}@([a-z0-9.-]+)")
_REFERENCES_KEPT = 8
_STATUS_OF_VERB = {"progress": "progress", "fail": "error"}
_date_at = lru_cache(1)(lambda second: formatdate(second, localtime=True))


@dataclass(slots=True)
class Plan:
    """A message that is ready to be made: its sender, its recipients and its headers."""

    sender: Box
    recipients: list[Recipient]
    recipe: Recipe
    exempt: set[Box]  # those that get a question, but owe no reply
    members: list[Box]  # those that are asked a question only as members of a group
    turn_with: Box | None = None  # the guard counts it as a whole round trip with this box

    @property
    def boxes(self) -> list[Box]:
        """The recipients on this machine."""
        return [each for each in self.recipients if isinstance(each, Box)]

    @property
    def is_operators(self) -> bool:
        """Whether it is operator mail."""
        return headers.OPERATOR_FIELD in self.recipe.fields

    @property
    def counts_for_guard(self) -> bool:
        """Whether the reply-loop guard counts it.

        Corrections, automatic mail, tasks and the replies that close them are exempt.
        """
        fields = self.recipe.fields
        if "Memoryfs-Board" in fields or "Memoryfs-Closes" in fields:
            return False
        return not fields.get("Supersedes") and fields["Auto-Submitted"].lower() in ("", "no")


@dataclass(slots=True)
class _Basis:
    """What a reply or a correction takes from the earlier message."""

    fields: Fields = field(default_factory=dict)
    to: list[Recipient] = field(default_factory=list)
    cc: list[Recipient] = field(default_factory=list)
    holders: list[Recipient] = field(default_factory=list)  # these get it without being addressed
    exempt: set[Box] = field(default_factory=set)  # the holders that owe no reply
    is_for_everyone: bool = False
    parent: Row | None = None  # the message that it answers
    replaced: Row | None = None  # the message that it corrects


class Addressing:
    """Works out the recipients and headers of a new message, a reply or a correction."""

    def __init__(
        self,
        config: Config,
        boxes: Boxes,
        exemptions: Exemptions,
        find: Finder,
        filing: Filing,
        rules: TaskRules,
        live_sessions: Callable[[], Iterable[Box]],
    ) -> None:
        self._config = config
        self._boxes = boxes
        self._exemptions = exemptions
        self._find = find
        self._filing = filing
        self._rules = rules
        self._live_sessions = live_sessions

    def plan(
        self, sender: Box, target: Target, request: SendRequest, is_operators: bool = False
    ) -> Plan:
        """Plan a send from the file's name (`target`) and its headers (`request`), or refuse."""
        given = request.fields
        basis, recipients = self._address(sender, target, given, is_operators)
        domain = self._config.domain
        fields = {
            "From": f"{sender.name}@{domain}",
            "To": "",
            "Cc": "",
            "Date": given.get("date") or _date_at(int(time())),
            "Subject": "",
            "Message-ID": bracketed(given.get("message-id", "")) or new_message_id(domain),
            "Auto-Submitted": given.get("auto-submitted", ""),
        } | basis.fields
        for name, more in (("To", basis.to), ("Cc", basis.cc)):
            full = (each if isinstance(each, str) else f"{each.name}@{domain}" for each in more)
            fields[name] = ", ".join(filter(None, (fields[name], *full)))
        for name in ("Subject", "Topic", "Tags", "Status", "Priority", "Expect"):
            if value := given.get(name.lower()):
                fields[name] = value.lower() if name in ("Priority", "Expect") else value
        if target.verb in _STATUS_OF_VERB:
            fields["Status"] = _STATUS_OF_VERB[target.verb]
        turn_with = None
        if given or basis.parent:
            recipients, turn_with = self._apply_rules(sender, basis, given, fields, recipients)
        names = (each if isinstance(each, str) else each.name for each in recipients)
        fields["Memoryfs-Recipients"] = ", ".join(names)
        if basis.is_for_everyone:
            fields[EVERYONE_FIELD] = "yes"
        if is_operators:
            fields[headers.OPERATOR_FIELD] = "yes"
        recipe = Recipe(fields, request.kept, request.body_start, request.is_mime)
        is_question = fields.get("Expect") == "reply"
        exempt, members = _who_owes(sender, basis) if is_question else (set(), [])
        return Plan(sender, recipients, recipe, exempt, members, turn_with)

    def _apply_rules(
        self,
        sender: Box,
        basis: _Basis,
        given: dict[str, str],
        fields: Fields,
        recipients: list[Recipient],
    ) -> tuple[list[Recipient], Box | None]:
        """Add the headers of a task, a closing reply or held mail to `fields`.

        Returns the recipients, and the box with which the send is a round trip in itself.
        """
        rules, turn_with = self._rules, None
        expect, is_held = fields.get("Expect"), "hold-until" in given or "hold-for" in given
        if "Supersedes" in fields:
            if is_held or (expect == "task") != (basis.fields["Expect"] == "task"):
                cause = "a correction cannot change a hold, or whether the message is a task"
                raise Refusal(errno.EINVAL, f"{cause}; withdraw it and send a new one")
            return recipients, None
        if expect == "task":
            fields |= rules.posting(basis.to)
            board = basis.to[0]
            assert isinstance(board, Box)
            if board.is_board:
                recipients = _expanded(sender, basis.cc, [board])
            if rules.is_working_for(sender, board):
                turn_with = board
        elif basis.parent and not expect and fields.get("Status", "").lower() != "progress":
            fields |= rules.closing(sender, basis.parent, recipients)
        if is_held:
            fields |= rules.holding(sender, given)
            recipients = basis.to + basis.cc  # Groups are expanded at delivery.
            if sender in recipients:
                turn_with = sender
        return recipients, turn_with

    def recipients(self, sender: Box, target: Target) -> list[Recipient]:
        """Return the recipients that the file's name gives, before any header is known."""
        return self._address(sender, target, {})[1]

    def reply_addresses(self, sender: Box, row: Row) -> list[str]:
        """Return where a plain reply goes. `Reply-To` is heeded only in mail from outside."""
        record = row.record
        if row.author == sender.number:
            holder = self._rules.holder_of(row)
            return [holder.name] if holder else list(record["to"])
        wanted = self.header_block(row).fields.get("reply-to", "") if record["external"] else ""
        return list(headers.addresses(wanted)) or [record["from"].removesuffix(EXTERNAL)]

    def header_block(self, row: Row) -> headers.Block:
        """Read the headers of a stored message from its file."""
        return headers.split(mime.load(self._find.path_of(row), limits.STORED_HEADER_BYTES))

    def pointed_at(self, box: Box, pointer: str) -> Row | None:
        """Find the box's message that a header names, by id or by Message-ID."""
        rows = self._find.by_message_id(box.number, bracketed(pointer)[1:-1])
        own_first = sorted(rows, key=lambda row: row.author != box.number)
        return self._find.get(box, pointer) or next(iter(own_first), None)

    def _address(
        self, sender: Box, target: Target, given: dict[str, str], is_operators: bool = False
    ) -> tuple[_Basis, list[Recipient]]:
        basis = self._basis(sender, target, given) if given or target.verb else _Basis()
        if basis.replaced and "operator" in basis.replaced.record and not is_operators:
            cause = f"{basis.replaced.id} is operator mail, which only `memoryfs tell` can change"
            raise Refusal(errno.EACCES, cause)
        written_to = [] if target.verb else headers.words(target.argument)
        written_cc = []
        if given:
            self._check_sender(sender, given.get("from", ""))
            written_to += listed(given.get("to", ""))
            written_cc = listed(given.get("cc", ""))
        basis.to += self._resolve(sender, written_to)
        if written_cc:
            basis.cc += self._resolve(sender, written_cc)
        basis.is_for_everyone = EVERYONE in map(str.lower, written_to + written_cc)
        to = dict.fromkeys(basis.to)
        basis.to, basis.cc = list(to), [each for each in dict.fromkeys(basis.cc) if each not in to]
        return basis, _expanded(sender, basis.to + basis.cc, basis.holders)

    def _check_sender(self, sender: Box, claimed: str) -> None:
        for address in listed(claimed):
            if self._boxes.get(self._filing.short(address)) is not sender:
                cause = f"From names {quoted(address)}, but this is the outbox of {sender.name}"
                raise Refusal(errno.EINVAL, cause)

    def _resolve(self, sender: Box, addresses: list[str]) -> list[Recipient]:
        _check_count(len(set(addresses)))
        found: list[Recipient] = []
        for address in addresses:
            if address.lower() != EVERYONE:
                found.append(self._recipient(address))
            elif others := [box for box in self._live_sessions() if box is not sender]:
                found += others
            else:
                raise Refusal(errno.ENXIO, "@all is nobody: no other session is live")
        return found

    def _recipient(self, address: str) -> Recipient:
        name, settings = self._filing.short(address.lower()), self._config.settings
        if "@" not in name[1:]:
            return self._boxes.named(name)
        remote = _remote_address.fullmatch(name)
        if remote and settings.sendmail and remote[1] in settings.relay_domains:
            return name
        advice = "mail leaves this machine only for the relay_domains in config.toml"
        raise Refusal(errno.ENXIO, f"cannot reach {quoted(address)}: {advice}")

    def _reachable(self, sender: Box, addresses: Iterable[str]) -> list[Recipient]:
        """Resolve an earlier message's addresses, without the sender and boxes that are gone."""
        names = (self._filing.short(each) for each in addresses)
        found = (self._recipient(n) if "@" in n else self._boxes.get(n) for n in names)
        return [each for each in found if each and each is not sender]

    def _basis(self, sender: Box, target: Target, given: dict[str, str]) -> _Basis:
        if target.verb == "fix":
            return self._correction(sender, self._find.named(sender, target.argument))
        if target.verb:
            return self._reply(
                sender, self._answered(sender, target.argument), target.verb == "all"
            )
        if pointer := given.get("supersedes") or given.get("x-supersedes"):
            if row := self.pointed_at(sender, pointer):
                return self._correction(sender, row)
            raise Refusal(errno.ENXIO, f"{sender.name} holds no message {quoted(pointer)}")
        fields, row = {}, None
        if pointer := given.get("in-reply-to", ""):
            row = self.pointed_at(sender, pointer)
            fields = self._threading(sender, row) if row else {"In-Reply-To": bracketed(pointer)}
        if references := headers.message_ids(given.get("references", "")):
            fields["References"] = " ".join(f"<{each}>" for each in references)
        return _Basis(fields, parent=row)

    def _answered(self, sender: Box, name: str) -> Row:
        try:
            return self._find.named(sender, name)
        except Refusal as refusal:
            if refusal.code == errno.ENXIO:
                self._rules.check_answerable(sender, name)
            raise

    def _threading(self, box: Box, row: Row) -> Fields:
        references = self._references(mime.read_head(self._find.path_of(row)), row)
        return {"In-Reply-To": f"<{row.message_id}> ({row.id})", "References": references}

    @staticmethod
    def _references(head: headers.Head, row: Row) -> str:
        chain = [*(head.references or filter(None, [row.parent])), row.message_id]
        return " ".join(
            f"<{each}>" for each in dict.fromkeys(chain[:1] + chain[-_REFERENCES_KEPT:])
        )

    def _reply(self, sender: Box, row: Row, to_all: bool) -> _Basis:
        if row.origin == Origin.NOTES:
            raise Refusal(errno.EINVAL, f"{row.id} is a note, not mail")
        newest = self._find.newest(row)
        if SEEN in maildir.flags_of(newest.file):  # A reader of the correction answers that.
            row = newest
        record = row.record
        subject = record["subject"][: limits.FIELD_CHARACTERS - len("Re: ")]
        fields = self._threading(sender, row) | {"Topic": record.get("topic", "")}
        fields["Subject"] = subject if subject.lower().startswith("re:") else f"Re: {subject}"
        addresses = self.reply_addresses(sender, row)
        if row.author == sender.number:
            to = self._reachable(sender, addresses) or [sender]
        else:
            to = [self._recipient(each) for each in addresses]
        cc = self._reachable(sender, record["to"] + record["cc"]) if to_all else []
        return _Basis(fields, to, cc, parent=row)

    def _correction(self, sender: Box, row: Row) -> _Basis:
        if row.author != sender.number or row.origin == Origin.NOTES:
            raise Refusal(errno.EACCES, f"{row.id} is not mail that {sender.name} sent")
        row = self._find.newest(row)
        head = mime.read_head(self._find.path_of(row))
        parent = head.parent
        comment = f" ({parent.id})" if parent.id else ""
        fields = {
            "To": ", ".join(head.to),
            "Cc": ", ".join(head.cc),
            "Subject": "" if head.untitled or head.status == "withdrawn" else head.subject,
            "Topic": head.topic,
            "Tags": ", ".join(head.tags),
            "Priority": priority_name(head.priority),
            "Expect": row.record.get("expect", ""),
            "Status": "progress" if row.is_progress else "",
            "In-Reply-To": parent.message_id and f"<{parent.message_id}>{comment}",
            "References": self._references(head, row),
            "Supersedes": f"<{row.message_id}> ({row.id})",
        }
        if row.place == Place.HELD:  # The new version waits in its place.
            fields["Memoryfs-Hold"] = " ".join(head.hold)
            named = (self._boxes.get(name) or name for name in head.recipients)
            return _Basis(fields, holders=list(named), replaced=row)
        boxes = self._boxes.by_number
        copies = list(filter(self._rules.concerns, self._find.holders(row.id)))
        holders: list[Recipient] = [boxes[each.box] for each in copies]
        exempt = {boxes[each.box] for each in copies if self._exemptions.covers(each.id, each.box)}
        # A box that is being rebuilt holds it without having a row for it.
        holders += [box for box in map(self._boxes.get, head.recipients) if box and box.unsettled]
        holders += [self._recipient(each) for each in head.recipients if "@" in each]
        return _Basis(fields, holders=holders, exempt=exempt, replaced=row)


def _expanded(sender: Box, addressed: list[Recipient], holders: list[Recipient]) -> list[Recipient]:
    """List each recipient once, with the members of the addressed groups."""
    boxes = reached((each for each in addressed if isinstance(each, Box)), sender)
    recipients = list(dict.fromkeys([*holders, *boxes, *addressed]))
    if not recipients:
        raise Refusal(errno.EINVAL, "there is no recipient; name the file after one, or give To")
    _check_count(len(recipients))
    return recipients


def _who_owes(sender: Box, basis: _Basis) -> tuple[set[Box], list[Box]]:
    """Return the boxes that get a question only as subscribers, and those asked as members."""
    addressed = [each for each in basis.to + basis.cc if isinstance(each, Box)]
    asked = reached(addressed, sender, only_groups=True)
    copied = subscribers(addressed, sender).difference(basis.holders)
    return basis.exempt.difference(asked) | copied, asked[len(addressed) :]


def _check_count(count: int) -> None:
    if count > limits.RECIPIENTS:
        raise Refusal(errno.E2BIG, f"a message may have {limits.RECIPIENTS} recipients at most")


def listed(value: str) -> list[str]:
    """Parse the addresses in a header that a writer gave."""
    if not re.search('[<"(:;]', value):
        return headers.words(value)
    if found := headers.addresses(value):
        return list(found)
    raise Refusal(errno.EINVAL, f"{quoted(value)} is not a list of addresses")


def bracketed(value: str) -> str:
    """Return a Message-ID in angle brackets, whether or not the writer gave them."""
    if not value:
        return ""
    found = headers.message_ids(value) or headers.message_ids(f"<{value}>")
    if not found or not found[0]:
        raise Refusal(errno.EINVAL, f"{quoted(value)} is not a Message-ID")
    return f"<{found[0]}>"
