"""Random work on a real mount, with every view compared to a plain model after each step.

`EXAMPLES=200` gives a longer search.
"""

import os
import shutil
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.crash.tools import boxes, control, everything, faults, files_in, ids, request
from tests.formats.inputs import quick
from tests.harness import Mount
from tests.support.tools import cat, given, held, id_of, ls, opened, refused

PEOPLE = range(3)
anyone = st.sampled_from(PEOPLE)
any_message = st.integers(0, 30)  # counted back from the newest, round and round
TAGS = ("red", "blue")


@dataclass
class Mail:
    id: str
    sender: int
    recipients: set
    thread: str
    asks: bool
    tags: set
    parent: "Mail | None" = None
    replacement: "Mail | None" = None
    addressed: set = field(default_factory=set)
    only_copied: set = field(default_factory=set)  # subscribers, who owe no reply
    read_by: set = field(default_factory=set)
    archived_by: set = field(default_factory=set)
    tags_in: dict = field(default_factory=dict)

    def newest(self):
        return self.replacement.newest() if self.replacement else self

    def is_held_by(self, box):
        return box == self.sender or box in self.recipients


class Office(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.fs = Mount().__enter__()
        self.fs.configure("turn_limit = 0")
        self.names = [[f"box{box}"] for box in PEOPLE]  # the current one last
        self.members = [set() for _ in PEOPLE]
        self.loops = set()
        self.keyed = {}  # by sender and key
        self.notes = [{} for _ in PEOPLE]
        self.mail = []
        for box in PEOPLE:
            (self.fs / self.name(box)).mkdir()

    def teardown(self):
        try:
            before = everything(self.fs)
            request(self.fs, "reindex")
            assert everything(self.fs) == before
            assert faults(self.fs) == []
            assert "ERROR" not in self.fs.log() and "WARNING" not in self.fs.log()
        finally:
            self.fs.close()

    def name(self, box):
        return self.names[box][-1]

    def is_group(self, box):
        return bool(self.members[box]) and box not in self.loops

    def reached(self, addressed, sender, through=lambda box: True):
        found = set(addressed)
        while (
            more := {m for b in filter(through, found) for m in self.members[b]} - found - {sender}
        ):
            found |= more
        return found

    def subscribers(self, addressed, sender):
        return self.reached(addressed, sender) - self.reached(addressed, sender, self.is_group)

    def pick(self, number):
        return self.mail[-1 - number % len(self.mail)]

    def holder(self, mail, number):
        holders = sorted({mail.sender, *mail.recipients})
        return holders[number % len(holders)]

    def deliver(self, sender, name, head, recipients, thread=None, **rest):
        id = self.fs.send(self.name(sender), name, f"{head}\nword{len(self.mail)}\n")
        self.mail.append(Mail(id, sender, recipients, thread or id, **rest))
        return self.mail[-1]

    @initialize()
    def begin(self):
        self.send(0, {1, 2}, asks=True, tagged=True)
        self.correct(0)
        self.join_or_leave(1, 1)
        self.run_loop(1)
        self.send_with_key(0, "a", {1}, reworded=False)
        self.rename(0)
        self.retry(0, reworded=False)

    @rule(sender=anyone, to=st.sets(anyone, min_size=1), asks=st.booleans(), tagged=st.booleans())
    def send(self, sender, to, asks, tagged):
        name = ",".join(self.names[box][0] for box in sorted(to))
        head = "Expect: reply\n" * asks + "Tags: red\n" * tagged
        tags = {"red"} if tagged else set()
        self.deliver_to(sender, to, name, head, asks=asks, tags=tags)

    def deliver_to(self, sender, to, name, head, **rest):
        rest |= {"addressed": to, "only_copied": self.subscribers(to, sender)}
        return self.deliver(sender, name, head, self.reached(to, sender), **rest)

    def keyed_head(self, sender, key, to):
        """The headers that the commands write, with every box under its present name."""
        message_id = f"<{key}@{self.name(sender)}.memoryfs.invalid>"
        return f"Message-ID: {message_id}\nTo: {', '.join(map(self.name, to))}\nExpect: reply\n"

    @rule(
        sender=anyone,
        key=st.sampled_from("ab"),
        to=st.sets(anyone, min_size=1),
        reworded=st.booleans(),
    )
    def send_with_key(self, sender, key, to, reworded):
        box, head = self.name(sender), self.keyed_head(sender, key, to)
        if not (first := self.keyed.get((sender, key))):
            self.keyed[sender, key] = self.deliver_to(
                sender, to, "x.eml", head, asks=True, tags=set()
            )
        elif to != first.addressed:
            with refused("EINVAL"):
                self.fs.send(box, "x.eml", f"{head}\nanother message\n")
        else:
            text = "in other words" if reworded else f"word{self.mail.index(first)}"
            assert self.fs.send(box, "x.eml", f"{head}\n{text}\n") == first.id
            assert ("another text" in cat(self.fs, f"{box}/by-id/{first.id}/warnings")) == reworded

    @rule(number=any_message, reworded=st.booleans())
    def retry(self, number, reworded):
        (sender, key), first = list(self.keyed.items())[number % len(self.keyed)]
        self.send_with_key(sender, key, first.addressed, reworded)

    @rule(box=anyone)
    def run_loop(self, box):
        was_group = self.is_group(box)
        with opened(self.fs / self.name(box) / "job"):
            self.loops.add(box)
        for mail in self.expected(box)["owed"] if was_group else ():
            copied = self.subscribers(mail.addressed, mail.sender)
            mail.only_copied |= copied & self.reached({box}, None)

    @rule(number=any_message, box=anyone)
    def reply(self, number, box):
        mail = self.pick(number)
        if box == mail.sender:
            return
        if box not in mail.recipients:
            with refused("ENXIO"):
                self.fs.send(self.name(box), f"re:{mail.id}", "not mine")
            return
        parent = mail.newest() if box in mail.newest().read_by else mail
        to = self.reached({mail.sender}, box)
        thread, name = mail.thread, f"re:{mail.id}"
        self.deliver(box, name, "", to, thread, asks=False, tags=set(), parent=parent)

    @rule(number=any_message)
    def correct(self, number):
        mail = self.pick(number)
        old = mail.newest()
        same = {"asks": old.asks, "tags": old.tags, "parent": old.parent}
        same |= {"addressed": old.addressed, "only_copied": set(old.only_copied)}
        name = f"fix:{mail.id}"
        old.replacement = self.deliver(old.sender, name, "", old.recipients, old.thread, **same)

    @rule(
        number=any_message,
        who=anyone,
        verb=st.sampled_from(["read", "unread", "archive", "unarchive"]),
    )
    def mark(self, number, who, verb):
        mail = self.pick(number)
        box = sorted(mail.recipients)[who % len(mail.recipients)]
        control(self.fs, self.name(box), f"{verb} {mail.id}")
        if verb != "unarchive":
            (mail.read_by.discard if verb == "unread" else mail.read_by.add)(box)
        if verb != "read":
            (mail.archived_by.add if verb == "archive" else mail.archived_by.discard)(box)

    @rule(box=anyone)
    def read_next(self, box):
        unread = {mail.id: mail for mail in self.expected(box)["unread"]}
        shown = given((self.fs / self.name(box) / "next").read_text())
        assert len(shown) == min(8, len(unread))
        for id in shown:
            unread[id].read_by.add(box)

    @rule(number=any_message, who=anyone, tag=st.sampled_from(TAGS), present=st.booleans())
    def tag(self, number, who, tag, present):
        mail = self.pick(number)
        box = self.holder(mail, who)
        control(self.fs, self.name(box), f"tag {'-+'[present]}{tag} {mail.id}")
        tags = mail.tags_in.setdefault(box, set(mail.tags))
        (tags.add if present else tags.discard)(tag)

    @rule(box=anyone)
    def rename(self, box):
        new = f"box{box}-{len(self.names[box])}"
        (self.fs / self.name(box)).rename(self.fs / new)
        self.names[box].append(new)

    @rule(group=anyone, offset=st.sampled_from(PEOPLE[1:]))
    def join_or_leave(self, group, offset):
        member = (group + offset) % len(PEOPLE)
        file = self.fs / self.name(group) / "members" / self.name(member)
        file.unlink() if member in self.members[group] else file.touch()
        self.members[group] ^= {member}

    @rule(box=anyone, name=st.sampled_from("ab"), text=st.sampled_from(["one", "two", None]))
    def note(self, box, name, text):
        file = self.fs / self.name(box) / "memory" / name
        file.write_text(text) if text else file.unlink(missing_ok=True)
        self.notes[box][name] = text

    @rule(box=anyone, name=st.sampled_from("ab"), closing=st.permutations(range(3)))
    def rewrite_at_once(self, box, name, closing):
        memory = self.fs / self.name(box) / "memory"
        earlier = files_in(memory / ".history" / name)
        texts = [f"{len(earlier)}:{writer} " * (3 - writer) for writer in range(3)]
        writers = [open(memory / name, "wb", buffering=0) for _ in texts]  # noqa: SIM115
        for writer, text in zip(writers, texts, strict=True):
            writer.write(text.encode())
        for writer in closing:
            assert (memory / name).read_text() == (self.notes[box].get(name) or "")
            writers[writer].close()
            self.notes[box][name] = texts[writer]
        versions = sorted(files_in(memory / ".history" / name).items())
        assert [text for _, text in versions[len(earlier) :]] == [texts[n] for n in closing]

    @rule(how=st.sampled_from(["unmount", "kill", "lose the cache"]))
    def remount(self, how):
        before = everything(self.fs)
        self.fs.unmount() if how == "unmount" else self.fs.kill()
        if how == "lose the cache":
            shutil.rmtree(self.fs.home / "cache")
        self.fs.mount()
        assert everything(self.fs) == before

    @rule(number=any_message, box=anyone)
    def search(self, number, box):
        mail, views = self.pick(number), self.expected(box)
        queries = {"tag:unread": views["unread"], "tag:red": views["by-tag/red"]}
        queries[f"word{self.mail.index(mail)}"] = [m for m in self.current(box) if m is mail]
        for query, hits in queries.items():
            found = ids(self.fs, f"{self.name(box)}/search/body:{query}".replace("body:tag", "tag"))
            assert found == [mail.id for mail in hits], query

    def current(self, box):
        return [mail for mail in self.mail if mail.is_held_by(box) and not mail.replacement]

    def owes(self, box, question):
        answered = any(mail.sender == box and mail.parent is question for mail in self.mail)
        waived = box in question.archived_by | question.only_copied or self.is_group(box)
        return question.asks and not answered and not waived

    def expected(self, box):
        current = self.current(box)
        inbox = [m for m in current if box in m.recipients and box not in m.archived_by]
        sent = [m for m in current if m.sender == box]
        return {
            "inbox": inbox,
            "unread": [m for m in inbox if box not in m.read_by],
            "archive": [m for m in current if box in m.archived_by],
            "sent": sent,
            "owed": [m for m in inbox if self.owes(box, m)],
            "waiting": [m for m in sent if any(self.owes(other, m) for other in m.recipients)],
            ".superseded": [m for m in self.mail if m.is_held_by(box) and m.replacement],
        } | {f"by-tag/{t}": [m for m in current if t in m.tags_in.get(box, m.tags)] for t in TAGS}

    @invariant()
    def every_view_agrees(self):
        fs = self.fs
        assert boxes(fs) == sorted(map(self.name, PEOPLE))
        for box in PEOPLE:
            name = self.name(box)
            for view, mail in self.expected(box).items():
                shown = held(fs, f"{name}/{view}") if (fs / name / view).exists() else []
                assert shown == [each.id for each in mail], f"{name}/{view}"
            threads = {}
            for mail in self.current(box):
                threads.setdefault(mail.thread, []).append(mail.id)
            folders = (f"{name}/by-thread/{each}" for each in ls(fs, f"{name}/by-thread"))
            shown = [[id_of(file) for file in ls(fs, folder)] for folder in folders]
            assert sorted(shown) == sorted(threads.values())
            assert ls(fs, f"{name}/members") == sorted(map(self.name, self.members[box]))
            assert files_in(fs / name / "memory") == {n: t for n, t in self.notes[box].items() if t}


TestOffice = Office.TestCase
TestOffice.settings = settings(
    quick,
    max_examples=int(os.environ.get("EXAMPLES", 7)),
    stateful_step_count=25,
    phases=["generate"],  # Each try is a mount of its own, so shrinking would take many minutes.
)
