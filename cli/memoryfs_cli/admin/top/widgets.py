"""The parts of `top`'s screens. Texts are always `Content`: a plain string is taken for markup."""

import asyncio
from collections.abc import Callable
from typing import ClassVar

import click
from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.events import Paste
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Input, OptionList, Static

from ...client import MailError
from .lines import Line


class Listing(OptionList):
    """Lines in columns. The cursor stays on its line as others come and go."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "Open"),
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []

    @property
    def line(self) -> Line | None:
        """The line under the cursor."""
        return next(iter(self.lines[self.highlighted or 0 :]), None)

    def render_line(self, y: int) -> Strip:
        """Draw the cursor's line in reverse video, which is legible in any terminal's palette."""
        strip = super().render_line(y)
        if not (self.has_focus and self.scroll_offset.y + y == self.highlighted):
            return strip
        return Strip([Segment(strip.text, Style(reverse=True, meta={"option": self.highlighted}))])

    def show(self, title: str, lines: list[Line]) -> None:
        if self.border_title != title:
            self.border_title = Content(title)
        self.set_class(not lines, "nothing")
        self.can_focus = bool(lines)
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


class _OneLine(Input):
    """A field that keeps all of a paste. `Input` drops what follows the first line."""

    def on_paste(self, event: Paste) -> None:
        event.prevent_default().stop()
        self.insert_text_at_cursor(" ".join(event.text.splitlines()))


class Prompt(ModalScreen[str]):
    """Asks for a line and acts on it. After a refusal it stays open, with the text and the cause.

    `act` returns a few words on what it did, which are the screen's result.
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss('')", "Cancel")]

    def __init__(self, question: str, act: Callable[[str], str], text: str = "") -> None:
        super().__init__()
        self._act = act
        self._question = Static(Content(question), id="question")
        self._field = _OneLine(text, compact=True)
        self._refusal = Static(Content("Enter does it, Esc cancels"), id="refusal")

    def compose(self) -> ComposeResult:
        yield Vertical(self._question, self._field, self._refusal)

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        if not self.is_active:  # A second Enter must not send it again.
            return
        try:
            self.dismiss(await asyncio.to_thread(self._act, event.value))
        except (MailError, click.ClickException, OSError) as error:
            self._refusal.update(styled(str(error), "red"))


def styled(text: str, style: str) -> Content:
    """Turn a `Cell` into `Content`."""
    return Content.styled(text, style if style in ("", "bold", "dim") else f"ansi_{style}")


def _in_columns(lines: list[Line]) -> list[Content]:
    rows = [[styled(*cell) for cell in line.cells] for line in lines]
    aligned = [row for row, line in zip(rows, lines, strict=True) if not line.is_heading]
    widths = [max(cell.cell_length for cell in column) for column in zip(*aligned, strict=True)]
    for row in aligned:
        padded = zip(row[:-1], widths, strict=False)
        row[:-1] = [cell.pad_right(width - cell.cell_length) for cell, width in padded if width]
    return [Content("  ").join(row) for row in rows]
