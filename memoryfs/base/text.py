"""Turning a peer's text into text that cannot pose as anything else."""

import re

# Controls, line separators, direction overrides and lone surrogates.
_UNSAFE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff"
_unsafe = re.compile(f"[{_UNSAFE}]")
# What programs print with their colours: styles and cursor moves, `tput sgr0`, and links.
_colour_code = re.compile(r"\x1b(?:\[[0-?]*+[@-~]|\(B|\]8;[^\x07\x1b\n]*+(?:\x07|\x1b\\))")
_not_word = re.compile(r"[\x00-/:-@\[-^`{-\xbf\s\ufffd]+")


def without_colours(text: str) -> str:
    return _colour_code.sub("", text) if "\x1b" in text else text


def visible(text: str) -> str:
    """Keep lines and tabs, drop colour codes, and replace whatever else could drive a terminal."""
    return _unsafe.sub("\ufffd", without_colours(text))


def one_line(text: str, most: int = 1000) -> str:
    """A single line with single spaces, so that two spaces can separate columns."""
    line = " ".join(without_colours(text)[: most * 4].split())
    if len(line) > most:
        line = line[: most - 1].rstrip() + "…"
    return line if line.isprintable() else visible(line)


def clip(text: str, most_bytes: int) -> str:
    """Cut the text to at most `most_bytes` of UTF-8, between characters."""
    return text.encode()[:most_bytes].decode(errors="ignore")


def slug(line: str, most_bytes: int = 60) -> str:
    """Words of any script, joined by hyphens: safe in a file name and in a shell."""
    return clip(_not_word.sub("-", line[:most_bytes].lower()), most_bytes).strip("-")


def file_name(wanted: str) -> str:
    """One path component that is neither hidden nor taken for an option."""
    name = one_line(wanted.replace("\\", "/").rpartition("/")[2]).lstrip(".- ")
    stem, dot, extension = name.rpartition(".")
    return clip(stem, 150) + dot + clip(extension, 20 if dot else 150)


def quoted(text: str) -> str:
    """Put a short, safe form of the text in quotes, for an error message."""
    return f'"{one_line(text, 80)}"'


def counted(count: int, noun: str) -> str:
    """Put a number before a noun, in the plural unless it is 1."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
