"""How `top` is drawn. Texts are always `Content`, since a plain string is taken for markup."""

import asyncio
from collections.abc import Callable
from functools import cache, partial
from typing import ClassVar, Generic, TypeVar

from rich.segment import Segment
from rich.style import Style
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.strip import Strip
from textual.widgets import Footer, OptionList, Static

from ...client import Box, CannotLook, MailError, Mount
from .survey import Line, Lists, Survey, look_into

T = TypeVar("T")

_PAUSE_SECONDS = 1
_THREAD_MESSAGES = 50
_MESSAGE_CHARACTERS = 4000


class Listing(OptionList):
    """Lines in columns. The cursor stays on its line as others come and go."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "Open"),
        Binding("tab", "app.focus_next", "Next list"),
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []

    def render_line(self, y: int) -> Strip:
        """Draw the cursor's line in reverse video, which is legible in any terminal's palette."""
        strip = super().render_line(y)
        if not (self.has_focus and self.scroll_offset.y + y == self.highlighted):
            return strip
        return Strip([Segment(strip.text, Style(reverse=True, meta={"option": self.highlighted}))])

    def show(self, title: str, lines: list[Line]) -> None:
        if self.border_title != title:
            self.border_title = Content(title)
        if lines == self.lines:
            return
        cursor = before = self.highlighted or 0
        scrolled = self.scroll_y
        if before:  # At the top it stays there, where new mail comes in.
            same = [i for i, line in enumerate(lines) if line[:2] == self.lines[before][:2]]
            cursor = min(same, key=lambda i: abs(i - before), default=before)
        self.lines = lines
        self.set_options(_in_columns(lines))
        self.scroll_y = scrolled
        self.highlighted = cursor
        if cursor == before:  # The wheel may have taken the view away from the cursor.
            self.scroll_y = scrolled


class Page(Screen[None], Generic[T]):
    """A screen that reads the mount again every second while it is in front."""

    def __init__(self, mount: Mount, look: Callable[[], T]) -> None:
        super().__init__()
        self._root = mount
        self._look = look

    def show(self, seen: T) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield Static(id="trouble")
        yield Footer()

    def on_mount(self) -> None:
        self.run_worker(self._keep_up())

    async def _keep_up(self) -> None:
        trouble = self.query_one("#trouble", Static)
        while True:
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
            await asyncio.sleep(_PAUSE_SECONDS)


class ListsPage(Page[Lists]):
    """A screen of lists, whose lines open a box or a thread."""

    def __init__(self, mount: Mount, look: Callable[[], Lists], *lists: str) -> None:
        super().__init__(mount, look)
        self._listings = [Listing(id) for id in lists]

    def compose(self) -> ComposeResult:
        yield from self._listings
        yield from super().compose()

    def show(self, seen: Lists) -> None:
        for listing, (title, lines) in zip(self._listings, seen, strict=True):
            listing.show(title, lines)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        assert isinstance(event.option_list, Listing)
        if not self.is_active:  # The second half of a double click.
            return
        for line in event.option_list.lines[event.option_index :][:1]:  # It may just have gone.
            box = Box(self._root / line.box)
            if line.id:
                self.app.push_screen(ThreadPage(self._root, box, line.id))
            else:
                self.app.push_screen(ListsPage(self._root, partial(look_into, box), "mail"))


class ThreadPage(Page[tuple[str, Content]]):
    """A screen that shows the messages of one thread."""

    def __init__(self, mount: Mount, box: Box, id: str) -> None:
        super().__init__(mount, self._read)
        self._box = box
        self._thread = f"by-id/{id}/thread"
        self._text = Static()
        self._message = cache(partial(_message, box))

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._text)
        yield from super().compose()

    def show(self, seen: tuple[str, Content]) -> None:
        if seen[1] != self._text.content:
            self.query_one(VerticalScroll).border_title = Content(seen[0])
            self._text.update(seen[1])

    def _read(self) -> tuple[str, Content]:
        records, total = self._box.newest([self._thread], _THREAD_MESSAGES)
        text = Content("\n").join(self._message(record["id"]) for record in reversed(records))
        return f"Thread in {self._box.name}: {len(records)} of {total:,} messages", text


class Top(App[None]):
    """The full-screen application behind `memoryfs top`."""

    TITLE = "memoryfs top"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Back"),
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
    #boxes { height: auto; max-height: 42%; }
    #waiting { height: auto; max-height: 25%; }
    #trouble { display: none; background: ansi_red; color: ansi_bright_white; }
    .stale #trouble { display: block; }
    """

    def __init__(self, mount: Mount) -> None:
        super().__init__()
        self._root = mount
        self.theme = "ansi-dark"

    def get_default_screen(self) -> Screen[None]:
        return ListsPage(self._root, Survey(self._root).look, "boxes", "waiting", "mail")


def _in_columns(lines: list[Line]) -> list[Content]:
    rows = [[_styled(*cell) for cell in line.cells] for line in lines]
    widths = [max(cell.cell_length for cell in column) for column in zip(*rows, strict=True)]
    return [
        Content("  ").join(
            [c.pad_right(w - c.cell_length) for c, w in zip(cells, widths, strict=False) if w]
            + [last]
        )
        for *cells, last in rows
    ]


def _styled(text: str, style: str) -> Content:
    return Content.styled(text, style if style in ("", "bold", "dim") else f"ansi_{style}")


def _message(box: Box, id: str) -> Content:
    head, _, body = box.quoted(id).removesuffix(f"--- end {id} ---\n").partition("\n\n")
    fence, _, headers = head.partition("\n")
    rest = f"\n[cut short; all of it is in {box.path}/by-id/{id}/message]\n"
    return Content.assemble(
        _styled(f"{fence}\n", "yellow"),
        _styled(f"{headers[:_MESSAGE_CHARACTERS]}\n\n", "cyan"),
        body[:_MESSAGE_CHARACTERS].expandtabs(),
        _styled(rest if len(body) > _MESSAGE_CHARACTERS else "", "dim"),
    )
