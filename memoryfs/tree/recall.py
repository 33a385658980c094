"""`recall/` in a box and `.recall/` at the root: a name that is looked up is a question."""

import errno
import json
import os
import stat
from collections.abc import Awaitable, Callable
from urllib.parse import unquote

from memoryfs.attention.logs import ErrorLog
from memoryfs.base import limits
from memoryfs.base.decoding import to_text
from memoryfs.base.names import ALL_PROJECTS
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.search.recall.questions import Scope
from memoryfs.search.recall.recall import Answer
from memoryfs.tree.exchange import Exchange
from memoryfs.tree.folders import BoxFolder, reporting
from memoryfs.tree.generated import Snapshot, json_lines
from memoryfs.tree.node import Entries, Folder, Handle, Node
from memoryfs.tree.services import Services

_SHOWN = 5

Answerer = Callable[[bytes], Awaitable[str]]


class Asking(Exchange):
    """One open of `.ask` or `.ask.json`: the question is written, and then the answer is read."""

    def __init__(self, answerer: Answerer, errors: ErrorLog) -> None:
        super().__init__()
        self._answerer = answerer
        self._errors = errors
        self._request = bytearray()

    async def write(self, offset: int, data: bytes) -> None:
        with reporting(self._errors, "recall"):
            if self.reply is not None:
                raise Refusal(errno.EINVAL, "open the file again for the next question")
            self.request_size += len(data)
            self._check_size()
        self._request += data

    async def respond(self) -> bytes:
        with reporting(self._errors, "recall"):
            self._check_size()
            return (await self._answerer(bytes(self._request))).encode(errors="replace")

    def _check_size(self) -> None:
        if self.request_size > limits.QUESTION_BYTES:
            most = limits.QUESTION_BYTES // limits.MIB
            raise Refusal(errno.EFBIG, f"a question may have {most} MiB at most")


class AskFile(Node):
    """The node of `.ask` or `.ask.json`. Each open uses it up, so that no two share an inode."""

    mode = stat.S_IFREG | 0o600
    size = limits.QUESTION_BYTES + limits.MIB
    is_transient = True

    def __init__(self, answerer: Answerer, errors: ErrorLog) -> None:
        self._answerer = answerer
        self._errors = errors

    async def open(self, flags: int, caller: int) -> Handle:
        with reporting(self._errors, "recall"):
            if flags & os.O_ACCMODE != os.O_RDWR or flags & os.O_TRUNC:
                raise Refusal(errno.EACCES, "open it read-write, as with `exec 3<>recall/.ask`")
        self.is_spent = True
        return Asking(self._answerer, self._errors)


class AnswerFile(Snapshot):
    """The file whose name is a question. Each lookup answers it, so that its size is true."""

    def __init__(self, answerer: Answerer, question: str, errors: ErrorLog) -> None:
        async def ask() -> None:
            with reporting(errors, "recall"):
                self._answer = await answerer(question.encode())

        super().__init__(lambda: self._answer, ask)
        self._answer = ""


class BoxRecall(BoxFolder):
    """The folder recall/, which looks in the box's mail and notes and in its shared notebooks."""

    @property
    def asker(self) -> Box | None:
        """The box through whose folder the hits are to be opened, if any."""
        return self.box

    @property
    def errors(self) -> ErrorLog:
        return self.pager.errors

    def scope(self) -> Scope:
        notebooks = self.services.recalled.notebooks_of(self.box)
        return Scope((self.box.number,), tuple(each.number for each in notebooks))

    def lookup(self, name: str, caller: int) -> Node | None:
        if answerer := {".ask": self._as_text, ".ask.json": self._as_json}.get(name):
            return self.services.keep((self, name, caller), lambda: AskFile(answerer, self.errors))
        if name.startswith(".") and " " not in name:  # Tools probe for .git and .ignore.
            return None
        question = unquote(os.fsencode(name).decode(errors="replace"))
        return self.services.keep(
            (self, name), lambda: AnswerFile(self._as_text, question, self.errors)
        )

    async def _as_text(self, request: bytes) -> str:
        question = to_text(request)
        return self.services.recalled.text(await self._ask(question, _SHOWN), self.asker, question)

    async def _as_json(self, request: bytes) -> str:
        question, limit = _question_and_limit(request)
        answer = await self._ask(question, limit)
        return json_lines(self.services.recalled.records(answer, self.asker, question))

    async def _ask(self, question: str, most: int) -> Answer:
        self.check()
        scope = self.scope()
        await self.services.freshness.wait(*self.services.boxes.loaded_among(scope.all))
        return await self.services.recall.ask(question, scope, most)


class ProjectRecall(BoxRecall):
    """The folder .recall/PROJECT/, which looks in the project, its sessions and all-projects."""

    has_lasting_name = False

    @property
    def asker(self) -> Box | None:
        return None

    @property
    def errors(self) -> ErrorLog:
        return self.services.root_errors

    def scope(self) -> Scope:
        shared = self.services.boxes.get(ALL_PROJECTS)
        boxes = (self.box.number, *self.services.records.boxes_of(self.box))
        return Scope((*boxes, shared.number) if shared else boxes)


class ProjectsRecall(Folder):
    """The folder .recall/, which has a folder for each project."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def lookup(self, name: str, caller: int) -> Node | None:
        box = self._services.boxes.get(name)
        if not box or not box.properties.project:
            return None
        return self._services.keep((self, box, name), lambda: ProjectRecall(self._services, box))

    def entries(self) -> Entries:
        for box in list(self._services.boxes):
            if folder := self.lookup(box.name, 0):
                yield box.name.encode(), folder


def _question_and_limit(request: bytes) -> tuple[str, int]:
    try:
        fields = json.loads(to_text(request))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not isinstance(fields.get("question"), str):
        raise Refusal(errno.EINVAL, 'write JSON such as {"question": "why sqlite", "limit": 5}')
    limit = fields.get("limit", _SHOWN)
    if type(limit) is not int or not 1 <= limit <= limits.RECALL_HITS:
        raise Refusal(errno.EINVAL, f"the limit must be from 1 to {limits.RECALL_HITS}")
    return fields["question"], limit
