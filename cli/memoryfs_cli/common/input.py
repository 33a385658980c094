"""Reading the text of a message or a note from a file or standard input."""

from typing import BinaryIO

from memoryfs.base.limits import MIB

from ..client import Refused


def read_at_most(file: BinaryIO, most_bytes: int) -> bytes:
    """Read all of `file`. One that is too long, or endless, is refused at the limit."""
    content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise Refused(
            f"{file.name} is over the limit of {most_bytes // MIB} MiB; give its path instead"
        )
    return content
