"""The screens of `top`, and their keys."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import ClassVar, Generic, TypeVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import Footer, OptionList, Static

from ...client import Box, CannotLook, MailError, Mount
from .actions import ACTIONS
from .lines import Line
from .survey import BoxSurvey, Lists, Source, Survey
from .widgets import Listing, Prompt, styled

T = TypeVar("T")

_PAUSE_SECONDS = 1
_SAID_SECONDS = 4
_THREAD_MESSAGES = 50
_MESSAGE_CHARACTERS = 4000


class Page(Screen[None], Generic[T]):
    """A screen that reads the mount every second while it is in front, and acts on its `line`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(action.key, f"act('{name}')", name) for name, action in ACTIONS.items()
    ]

    def __init__(self, mount: Mount, look: Callable[[], T]) -> None:
        super().__init__()
        self._root = mount
        self._look = look
        self._look_now = asyncio.Event()
        self._said = Static(id="said")
        self._said_timer: Timer | None = None

    @property
    def line(self) -> Line | None:
        raise NotImplementedError

    def show(self, seen: T) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self._said
        yield Static(id="trouble")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.run_worker(self._keep_up())

    def on_screen_resume(self) -> None:
        self._look_now.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer only the keys that mean something on this line."""
        if action != "act":
            return True
        return self.line is not None and ACTIONS[str(parameters[0])].fits(self.line)

    def action_act(self, name: str) -> None:
        if line := self.line:
            action = ACTIONS[name](self._root, line)
            self.app.push_screen(Prompt(action.question(), action.perform), self._say)

    def _say(self, text: str | None) -> None:
        if text:
            self._said.update(Content(text))
            self._said.display = True
            if self._said_timer:  # It would hide the new text early.
                self._said_timer.stop()
            hide = partial(setattr, self._said, "display", False)
            self._said_timer = self.set_timer(_SAID_SECONDS, hide)

    async def _keep_up(self) -> None:
        trouble = self.query_one("#trouble", Static)
        while True:
            self._look_now.clear()
            try:
                if self.is_active:
                    self.show(await asyncio.to_thread(self._look))
                    self.remove_class("stale")
            except MailError as error:
                is_gone = isinstance(error, CannotLook) and self._root.is_up()
                trouble.update(
                    Content(f"Not up to date: {'the box is gone' if is_gone else error}")
                )
                self.add_class("stale")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._look_now.wait(), _PAUSE_SECONDS)


class ListsPage(Page[Lists]):
    """A screen of lists, whose lines open a box or a thread."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [Binding("slash", "filter", "Filter")]

    def __init__(self, mount: Mount, source: Source, *lists: str) -> None:
        super().__init__(mount, source.look)
        self._source = source
        self._listings = [Listing(id) for id in lists]
        self._filter = ""

    @property
    def line(self) -> Line | None:
        return self.focused.line if isinstance(self.focused, Listing) else None

    def compose(self) -> ComposeResult:
        yield from self._listings
        yield from super().compose()

    def show(self, seen: Lists) -> None:
        for listing, (title, lines) in zip(self._listings, seen, strict=True):
            if self._filter:
                lines = [line for line in lines if line.matches(self._filter)]
                title += f" · {len(lines)} with {self._filter!r}"
            listing.show(title, lines)
            if listing.id == "team":  # It shares the room with the mail, and leaves what it can.
                listing.styles.max_height = len(lines) + 1
        if not self.line:
            self.set_focus(next((each for each in self._listings if each.lines), None))

    def action_filter(self) -> None:
        def keep(words: str) -> str:
            self._filter = words.strip()
            return ""

        question = "Show only lines with these words, or with none all"
        self.app.push_screen(Prompt(question, keep, self._filter))

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        """Go further back when the cursor reaches the end of a list that was cut."""
        self.refresh_bindings()
        is_cut = event.option_list.id in ("mail", "tasks")
        if is_cut and event.option_index >= self._source.depth - 1:
            self._source.depth *= 2
            self._look_now.set()

    def on_option_list_option_selected(self) -> None:
        if not self.is_active or not (line := self.line):  # the second half of a double click
            return
        if line.id:
            self.app.push_screen(ThreadPage(self._root, line))
        else:
            source = BoxSurvey(Box(self._root / line.box))
            self.app.push_screen(ListsPage(self._root, source, "tasks", "mail"))


class ThreadPage(Page[tuple[str, Content]]):
    """A screen that shows the messages of one thread."""

    def __init__(self, mount: Mount, line: Line) -> None:
        super().__init__(mount, self._read)
        self._line = line
        self._text = Static()
        self._message = cache(lambda id: _message(self._box, id))

    @cached_property
    def _box(self) -> Box:
        """The box whose view is shown. A task's replies are with its sender, not on its board."""
        box = Box(self._root / self._line.box)
        if self._line.is_task and not (task := box.record(self._line.id))["external"]:
            return Box(self._root / task["from"])
        return box

    @property
    def line(self) -> Line:
        return self._line

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._text)
        yield from super().compose()

    def show(self, seen: tuple[str, Content]) -> None:
        if seen[1] != self._text.content:
            self.query_one(VerticalScroll).border_title = Content(seen[0])
            self._text.update(seen[1])

    def _read(self) -> tuple[str, Content]:
        records, total = self._box.newest([f"by-id/{self._line.id}/thread"], _THREAD_MESSAGES)
        ids = [record["id"] for record in reversed(records)] or [self._line.id]  # held: no thread
        text = Content("\n").join(map(self._message, ids))
        return f"Thread in {self._box.name}: {len(ids)} of {total or 1:,} messages", text


class Top(App[None]):
    """The full-screen application behind `memoryfs top`."""

    TITLE = "memoryfs top"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Back", show=False),
        Binding("q,ctrl+c", "quit", "Quit"),
    ]
    CSS = """
    Listing, Listing:focus, VerticalScroll {
        height: 1fr; max-height: 100%; padding: 0; scrollbar-size-vertical: 1;
        border: none; border-top: solid ansi_bright_black; border-title-color: ansi_default;
        border-title-style: bold;
    }
    Listing { text-wrap: nowrap; text-overflow: ellipsis; }
    Listing:focus { border-top: heavy ansi_blue; }
    Listing > .option-list--option-highlighted {
        background: transparent; color: ansi_default; text-style: none;
    }
    #needs { height: auto; max-height: 30%; }
    #team { height: 3fr; }
    #mail:focus { height: 6fr; }
    #waiting { height: auto; max-height: 13%; }
    #tasks { height: auto; max-height: 60%; }
    #waiting.nothing, #tasks.nothing { display: none; }
    #said { display: none; color: ansi_green; }
    #trouble { display: none; background: ansi_red; color: ansi_bright_white; }
    .stale #trouble { display: block; }
    Prompt { align-vertical: bottom; background: transparent; }
    Prompt Vertical { height: auto; border-top: heavy ansi_blue; background: ansi_default; }
    #question { text-style: bold; }
    """

    def __init__(self, mount: Mount) -> None:
        super().__init__()
        self._root = mount
        self.theme = "ansi-dark"

    def get_default_screen(self) -> Screen[None]:
        return ListsPage(self._root, Survey(self._root), "needs", "team", "waiting", "mail")


def _message(box: Box, id: str) -> Content:
    head, _, body = box.quoted(id).removesuffix(f"--- end {id} ---\n").partition("\n\n")
    fence, _, headers = head.partition("\n")
    rest = f"\n[cut short; all of it is in {box.path}/by-id/{id}/message]\n"
    return Content.assemble(
        styled(f"{fence}\n", "yellow"),
        styled(f"{headers[:_MESSAGE_CHARACTERS]}\n\n", "cyan"),
        body[:_MESSAGE_CHARACTERS].expandtabs(),
        styled(rest if len(body) > _MESSAGE_CHARACTERS else "", "dim"),
    )
