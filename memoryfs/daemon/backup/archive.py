"""The backup's file: a gzipped tar of a label, the home's files, and a list of their digests."""

import errno
import gzip
import hashlib
import io
import json
import os
import stat
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from decimal import Decimal
from pathlib import Path
from typing import IO, BinaryIO

from memoryfs.base import limits
from memoryfs.base.home import FORMAT
from memoryfs.base.progress import Progress
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.migrations import VERSION
from memoryfs.daemon.backup.snapshot import FOLDERS, is_kept_file

_LABEL = "memoryfs-backup.json"
_MANIFEST = "SHA256SUMS"
_VERSIONS = {"archive": 1, "format": FORMAT, "state": VERSION}  # the latest that this code reads
_NEEDED = {"format", "state/state.db"}
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, ArithmeticError)


def write(snapshot: str, output: IO[bytes], progress: Progress) -> None:
    """Pack a snapshot. A message that several boxes hold is stored once."""
    total = sum(1 for _ in _paths(snapshot))
    first_links: dict[int, tuple[str, str]] = {}  # by inode, a member's name and digest
    with (
        gzip.GzipFile("", "wb", compresslevel=3, fileobj=output) as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
        tempfile.TemporaryFile(dir=snapshot) as manifest,
    ):
        _add_text(tar, _LABEL, io.BytesIO(json.dumps(_VERSIONS).encode()))
        for done, name in enumerate(_paths(snapshot), 1):
            if digest := _add(tar, snapshot, name, first_links):
                manifest.write(_manifest_line(name, digest))
            _forget_members(tar)
            progress(done, total)
        _add_text(tar, _MANIFEST, manifest)
    os.stat(snapshot)  # If it was discarded meanwhile, a folder may have been listed in part.


def is_backup(path: Path) -> bool:
    """Whether a file begins as a backup does."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file, _opened(file) as tar:
            return _label(tar) is not None
    except _DAMAGE:
        return False


def read(path: Path, progress: Progress, into: str | None = None) -> None:
    """Check all of a backup and, given an empty folder, unpack it there. Refuses any fault."""
    if not path.is_file():
        raise Refusal(errno.EINVAL, f"{path} is not a regular file; save the archive to one first")
    if not is_backup(path):
        raise Refusal(errno.EINVAL, f"{path} is not a memoryfs backup, or its start is damaged")
    size = path.stat().st_size
    try:
        with path.open("rb") as file, _opened(file) as tar:
            label = _label(tar) or {}
            if any(label.get(key, 0) not in range(most + 1) for key, most in _VERSIONS.items()):
                raise Refusal(errno.EPROTO, f"a later memoryfs made {path}; upgrade memoryfs")
            unpacker = _Unpacker(tar, into)
            while (member := tar.next()) and member.name != _MANIFEST:
                unpacker.take(member)
                _forget_members(tar)
                progress(file.tell(), size)
            unpacker.compare(member)
    except _DAMAGE as error:
        raise Refusal(errno.EINVAL, f"{path} is damaged: {error}") from None


class _Unpacker:
    """Checks the members of one archive in turn, and writes them if it has a folder."""

    def __init__(self, tar: tarfile.TarFile, into: str | None) -> None:
        self._tar = tar
        self._into = into
        self._folders = {""}
        self._digests: dict[str, str] = {}
        self._manifest = hashlib.sha256()

    def take(self, member: tarfile.TarInfo) -> None:
        """Take one member. Raises ValueError if no backup would hold it."""
        name, target = member.name, self._into and f"{self._into}/{member.name}"
        self._check_name(member)
        if member.isdir():
            self._folders.add(name)
            if target:
                os.mkdir(target, 0o700)
            return
        if member.isreg():
            self._digests[name] = self._take_file(member, target)
        elif member.islnk() and member.linkname in self._digests:
            self._digests[name] = self._digests[member.linkname]
            if target:
                os.link(f"{self._into}/{member.linkname}", target)
        else:
            raise ValueError(f"{quoted(name)} is neither a file nor a folder of the home")
        self._manifest.update(_manifest_line(name, self._digests[name]))

    def compare(self, manifest: tarfile.TarInfo | None) -> None:
        """Raise ValueError unless the members were just those that the manifest lists."""
        if not (manifest and manifest.isreg()) or _NEEDED - self._digests.keys():
            raise ValueError("a part of it is missing")
        if self._take_file(manifest, None) != self._manifest.hexdigest():
            raise ValueError(f"its files do not match its {_MANIFEST}")
        if self._tar.next():
            raise ValueError(f"something follows its {_MANIFEST}")
        while self._tar.fileobj and self._tar.fileobj.read(limits.MIB):
            pass  # gzip checks its own sum at the very end.

    def _check_name(self, member: tarfile.TarInfo) -> None:
        # Each member lies in a folder that an earlier one made, and none is a symbolic link.
        name = member.name
        folder, slash, last = name.rpartition("/")
        if slash:
            is_inside = bool(folder) and folder in self._folders and last not in ("", ".", "..")
        else:
            is_inside = name in FOLDERS if member.isdir() else is_kept_file(name)
        if not is_inside:
            raise ValueError(f"{quoted(name)} has no place in a home")
        if name in self._folders or name in self._digests:
            raise ValueError(f"it holds {quoted(name)} twice")

    def _take_file(self, member: tarfile.TarInfo, target: str | None) -> str:
        digest, source = hashlib.sha256(), self._tar.extractfile(member)
        modified = int(Decimal(member.pax_headers.get("mtime", member.mtime)).scaleb(9))
        with open(target, "xb") if target else nullcontext() as file:
            while source and (chunk := source.read(limits.MIB)):
                digest.update(chunk)
                if file:
                    file.write(chunk)
        if target:
            os.chmod(target, member.mode & 0o777 | 0o600)
            os.utime(target, ns=(modified, modified))
        return digest.hexdigest()


@contextmanager
def _opened(file: BinaryIO) -> Iterator[tarfile.TarFile]:
    with gzip.GzipFile(fileobj=file) as packed, tarfile.open(fileobj=packed, mode="r:") as tar:
        yield tar


def _label(tar: tarfile.TarFile) -> dict[str, object] | None:
    member = tar.next()
    if member and member.name == _LABEL and member.isreg() and (file := tar.extractfile(member)):
        label = json.loads(file.read(limits.KIB))
        return label if isinstance(label, dict) else None
    return None


def _paths(root: str, folder: str = "") -> Iterator[str]:
    """Yield all that is below a folder, each folder before what it holds."""
    with os.scandir(f"{root}/{folder}") as entries:
        for entry in entries:
            yield folder + entry.name
            if entry.is_dir():
                yield from _paths(root, f"{folder}{entry.name}/")


def _add(
    tar: tarfile.TarFile, root: str, name: str, first_links: dict[int, tuple[str, str]]
) -> str | None:
    """Add a file and give its digest, or add a folder."""
    status, member = os.stat(f"{root}/{name}"), tarfile.TarInfo(name)
    member.mode, member.mtime = stat.S_IMODE(status.st_mode), int(status.st_mtime)
    if stat.S_ISDIR(status.st_mode):
        member.type = tarfile.DIRTYPE
        tar.addfile(member)
        return None
    if status.st_ino in first_links:
        member.type = tarfile.LNKTYPE
        member.linkname, digest = first_links[status.st_ino]
        tar.addfile(member)
        return digest
    member.size = status.st_size
    # The exact time matters: for another program's mail, it is the time of delivery.
    member.pax_headers = {"mtime": f"{Decimal(status.st_mtime_ns).scaleb(-9):f}"}
    with open(f"{root}/{name}", "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        tar.addfile(member, file)
    first_links[status.st_ino] = name, digest
    return digest


def _add_text(tar: tarfile.TarFile, name: str, text: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = text.seek(0, os.SEEK_END), 0o600, int(time.time())
    text.seek(0)
    tar.addfile(member, text)


def _manifest_line(name: str, digest: str) -> bytes:
    """Give a file's line as `sha256sum` writes it."""
    escaped = name.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
    mark = "" if escaped == name else "\\"
    return os.fsencode(f"{mark}{digest}  {escaped}\n")


def _forget_members(tar: tarfile.TarFile) -> None:
    """Keep tarfile from holding an object for each of a million members."""
    tar.members.clear()  # type: ignore[attr-defined]
