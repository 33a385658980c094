"""What recall found, as it is shown: in records for programs, and in a short text for a model."""

import os
import re

from memoryfs.attention.framing import defused
from memoryfs.base.clock import age, exactly_when
from memoryfs.base.text import one_line, visible
from memoryfs.boxes.box import Box
from memoryfs.catalog.history import History
from memoryfs.catalog.rows import Record
from memoryfs.formats.maildir import Origin
from memoryfs.notes.shared import SharedNotebooks
from memoryfs.search.recall.recall import Answer, Hit
from memoryfs.search.recall.terms import terms_of

_ANSWER_CHARACTERS = 1990
_LEAST_EXCERPT = 40
_RECORD_EXCERPT = 300
_STEM_CHARACTERS = 5
_NOTHING = "nothing found\n"
_INCOMPLETE = "(some mail or notes are not yet indexed; ask again later)\n"


class Recalled:
    """Knows which boxes a box's questions cover, and shows the hits."""

    def __init__(self, history: History, shared: SharedNotebooks, mount: str) -> None:
        self._history = history
        self._shared = shared
        self._mount = mount

    def notebooks_of(self, box: Box) -> list[Box]:
        """List the boxes whose notes `box` has as project/ and global/."""
        return [each for each in self._shared_folders(box) if each is not box]

    def file(self, hit: Hit, asker: Box | None) -> str:
        """Give a path at which the asker can open the hit."""
        if hit.row.origin != Origin.NOTES:
            return f"{self._mount}/{hit.box}/by-id/{hit.row.id}/message"
        folder = f"{hit.box}/memory"
        if asker and asker is not hit.box and not asker.has_whole_mount:  # It may be bound alone.
            folder = f"{asker}/{self._shared_folders(asker).get(hit.box, 'project')}"
        return f"{self._mount}/{folder}/{self._path(hit)}"

    def records(self, answer: Answer, asker: Box | None, question: str) -> list[Record]:
        records = [self._record(hit, asker, question) for hit in answer.hits]
        return records if answer.is_complete else [*records, {"incomplete": True}]

    def text(self, answer: Answer, asker: Box | None, question: str) -> str:
        """Give a line about each hit and, indented below it, as much of its passage as fits."""
        end = "" if answer.is_complete else _INCOMPLETE
        headings = [self._heading(hit, asker) for hit in answer.hits]
        room = _ANSWER_CHARACTERS - len(end)
        while len(headings) > 1 and sum(len(each) + _LEAST_EXCERPT for each in headings) > room:
            headings.pop()
        room -= sum(len(heading) + len("\n  \n") for heading in headings)
        text = ""
        for position, (heading, hit) in enumerate(zip(headings, answer.hits, strict=False)):
            share = max(room // (len(headings) - position), _LEAST_EXCERPT)
            line = excerpt(hit.passage, question, share)
            room -= len(line)
            text += f"{heading}\n  {line}\n"
        return (text or _NOTHING) + end

    def _heading(self, hit: Hit, asker: Box | None) -> str:
        kind = "note by" if hit.row.origin == Origin.NOTES else "mail from"
        about = f"{kind} {one_line(hit.row.record['from'], 80)}, {age(hit.row.stamp)} ago"
        return defused(f"{on_one_line(self.file(hit, asker))}  {about}")

    def _record(self, hit: Hit, asker: Box | None, question: str) -> Record:
        line = excerpt(hit.passage, question, _RECORD_EXCERPT)
        record: Record = {
            "id": hit.row.id,
            "box": hit.box.name,
            "file": self.file(hit, asker),
            "score": round(hit.score, 6),
            "passage": visible(hit.passage),
            "author": hit.row.record["from"],
            "time": exactly_when(hit.row.stamp),
            "shown": f"{self._heading(hit, asker)}\n  {line}\n",
        }
        if hit.row.origin == Origin.NOTES:
            record["path"] = f"/memory/{self._path(hit)}"
        return record

    def _path(self, hit: Hit) -> str:
        return os.fsencode(self._history.path_of(hit.row)).decode(errors="replace")

    def _shared_folders(self, box: Box) -> dict[Box, str]:
        folders = {self._shared.project_of(box): "project", self._shared.global_of(box): "global"}
        return {owner: name for owner, name in folders.items() if owner}


def on_one_line(path: str) -> str:
    """Make a path safe to print, leaving its spaces as they are."""
    return visible(path).replace("\n", "\ufffd")


def excerpt(passage: str, question: str, most: int) -> str:
    """Give a passage on one line; of one that is too long, the part with most of the question."""
    line = defused(one_line(passage))
    if len(line) <= most:
        return line
    stems = {term[:_STEM_CHARACTERS] for term in terms_of(question[:1000])}
    lowered = line.lower()
    sentences = [0, *(gap.end() for gap in re.finditer(r"[.!?;:] |[。，]", line))]
    start = max(sentences, key=lambda at: sum(stem in lowered[at : at + most] for stem in stems))
    return one_line(f"…{line[start:]}" if start else line, most)
