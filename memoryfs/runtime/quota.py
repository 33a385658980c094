"""The limit on what one writable folder may hold."""

import errno
import os

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal


class Quota:
    """Keeps one writable folder within its limits of bytes and files.

    Only growth is tracked. The folder is counted afresh when that seems to pass a limit.
    """

    def __init__(self) -> None:
        self._bytes = limits.FOLDER_BYTES + 1  # so that the first charge counts the folder
        self._files = 0

    def charge(self, folder: str, size: int, files: int = 0) -> None:
        """Account for `size` more bytes and `files` more files, or refuse with ENOSPC."""
        if self._would_exceed(size, files):
            paths = [
                f"{top}/{name}" for top, dirs, names in os.walk(folder) for name in dirs + names
            ]
            self._bytes, self._files = sum(os.lstat(path).st_size for path in paths), len(paths)
        if self._would_exceed(size, files):
            most = f"{limits.FOLDER_BYTES // limits.MIB} MiB in {limits.FOLDER_FILES} files"
            name = os.path.basename(folder)
            raise Refusal(errno.ENOSPC, f"{name}/ may hold {most}; remove something from it")
        self._bytes += size
        self._files += files

    def _would_exceed(self, size: int, files: int) -> bool:
        too_many = self._files + files > limits.FOLDER_FILES
        return too_many or self._bytes + size > limits.FOLDER_BYTES
