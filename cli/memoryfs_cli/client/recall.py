"""Finding notes and mail by a question in plain words."""

import json
import os
from typing import NamedTuple, NotRequired, TypedDict

from memoryfs.base.names import ALL_PROJECTS

from .box import Box
from .errors import Refused
from .files import Folder, read_all, write_all
from .identity import Mount, connect, current_session


class Hit(TypedDict):
    """A note or message that fits a question. `shown` is its two lines, safe for a model."""

    id: str
    box: str
    file: str
    score: float
    passage: str
    author: str
    time: str
    shown: str
    path: NotRequired[str]


class Recalled(NamedTuple):
    """The hits for a question, best first. `incomplete` says that some text is not yet indexed."""

    hits: list[Hit]
    incomplete: bool

    @property
    def text(self) -> str:
        """The hits as a file of `recall/` shows them."""
        return "".join(hit["shown"] for hit in self.hits)

    @property
    def remark(self) -> str:
        """What a reader should know besides the hits, if anything."""
        if self.incomplete:
            return "some mail or notes are not yet indexed; ask again later"
        return "" if self.hits else "nothing found"


def recall(question: str, limit: int = 5, *, box: Box | str | None = None) -> Recalled:
    """Find the notes and mail that best fit a question. Marks nothing.

    It looks in `box` and its shared notebooks. By default that is the caller's own box, and in an
    agent session all the sessions of its project as well.
    """
    if not question.strip():
        raise Refused("the question is empty; ask in plain words, as in `why did we pick sqlite`")
    if box is None and not os.environ.get("MEMORYFS_DIR") and (session := current_session()):
        # This covers all that the session's own recall/ does, and ranks it on one scale.
        return _ask(Mount(), f".recall/{session.project}", question, limit)
    own = box if isinstance(box, Box) else connect(box, create=False)
    answer = _ask(own, "recall", question, limit)
    if os.path.exists(f"{os.path.dirname(own.path)}/{Mount.unlisted_file}"):
        return answer
    return answer._replace(hits=[_seen_from(own, hit) for hit in answer.hits])


def _ask(folder: Folder, place: str, question: str, limit: int) -> Recalled:
    request = json.dumps({"question": question, "limit": limit}, ensure_ascii=False)
    with folder.opened(f"{place}/.ask.json", os.O_RDWR) as fd:
        write_all(fd, request.encode(errors="replace"))
        records = [json.loads(line) for line in read_all(fd).splitlines()]
    hits = [record for record in records if "id" in record]
    return Recalled(hits, incomplete=len(hits) < len(records))


def _seen_from(box: Box, hit: Hit) -> Hit:
    """Give a hit the path that opens where the box's folder is bound alone."""
    name = f"by-id/{hit['id']}/message"
    if "path" in hit:
        folder = {ALL_PROJECTS: "global", box.name: "memory"}.get(hit["box"], "project")
        name = folder + hit["path"].removeprefix("/memory")
    file = box / name
    return hit | {"file": file, "shown": hit["shown"].replace(hit["file"], file, 1)}
