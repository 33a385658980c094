"""Handles that are written first and then read: the reply follows the request."""

from memoryfs.tree.node import Handle

_PAGE = 4096


class Exchange(Handle):
    """An open file to which a program writes a request, and from which it reads the reply.

    The reply lies after the request in the file. The node must report a size that covers both, or
    readers that splice would see nothing.
    """

    def __init__(self) -> None:
        self.request_size = 0
        self.reply: bytes | None = None
        self._given = 0  # how far the reply has been read

    async def respond(self) -> bytes:
        """Return the reply to what was written. Called at the first read."""
        raise NotImplementedError

    async def read(self, offset: int, size: int) -> bytes:
        if self.reply is None:
            self.reply = await self.respond()
        skipped = self.request_size - offset  # negative once the offset is inside the reply
        if skipped > 0 and offset % _PAGE == 0 and size % _PAGE == 0:
            # The page cache asks for whole pages; its reader sees only what follows the request.
            self._given = max(0, size - skipped)
            return bytes(min(skipped, size)) + self.reply[: self._given]
        # A program that reads from inside the request gets the next part of the reply.
        start = self._given if skipped > 0 else -skipped
        data = self.reply[start : start + size]
        self._given = start + len(data)
        return data
