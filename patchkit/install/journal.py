"""File operations that are each atomic, and that are all taken back if one fails."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from errno import EACCES, EBUSY, EDQUOT, ENOSPC, EPERM, EROFS
from functools import partial
from pathlib import Path

from patchkit.errors import PatchkitError

TEMPORARY = ".patchkit-tmp"
FILE_MODE, FOLDER_MODE = 0o644, 0o755
_NEXT_STEPS = {
    EACCES: "Run patchkit as the user who owns the install",
    EPERM: "Run patchkit as the user who owns the install",
    EROFS: "Apply the patches when the image is built, or mount the folder writable",
    ENOSPC: "Free some space",
    EDQUOT: "Free some space",
    EBUSY: "A file that is bind-mounted on its own cannot be replaced; mount its folder, or drop the mount",
}


def read_if_there(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def _put(path: Path, fill: Callable[[Path], None]) -> None:
    """Never write in place: uv links installed files to its cache, which other environments share."""
    temporary = path.with_name(TEMPORARY)
    temporary.unlink(missing_ok=True)
    try:
        fill(temporary)
        os.replace(temporary, path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            error.filename = str(path)  # Not the temporary file's name, which tells the user nothing.
        raise


def _filler(
    data: bytes, mode: int, like: os.stat_result, *, keep_time: bool = False
) -> Callable[[Path], None]:
    def fill(file: Path) -> None:
        file.write_bytes(data)
        _take_owner(file, like)
        os.chmod(file, mode)
        if keep_time:
            os.utime(file, ns=(like.st_atime_ns, like.st_mtime_ns))

    return fill


def _take_owner(path: Path, like: os.stat_result) -> None:
    if os.geteuid() == 0:
        with suppress(OSError):  # Root in a container or on NFS may not be allowed to give files away.
            os.chown(path, like.st_uid, like.st_gid)


def _make_folder(path: Path, mode: int, like: os.stat_result) -> None:
    umask = os.umask(0)
    try:
        path.mkdir(mode)
    finally:
        os.umask(umask)
    _take_owner(path, like)


class Journal:
    """Notes how to undo a step before it takes it, since Ctrl-C may strike as the step returns."""

    def __init__(self) -> None:
        self._undo: list[tuple[Callable[[], bool], Callable[[], None]]] = []  # Was it taken? Its reverse.

    def take_back(self) -> None:
        for was_taken, reverse in reversed(self._undo):
            if was_taken():
                reverse()

    def write(self, path: Path, data: bytes | None, mode: int | None = None) -> None:
        """Make the file hold `data`, or not exist for None. Does nothing if that is so already."""
        old = read_if_there(path)
        if old == data:
            return
        like = (path.parent if old is None else path).stat()
        old_mode = FILE_MODE if old is None else stat.S_IMODE(like.st_mode)
        put_back: Callable[[], None] = path.unlink
        if path.is_symlink():
            put_back = partial(_put, path, partial(os.symlink, os.readlink(path)))
        elif old is not None:
            put_back = partial(_put, path, _filler(old, old_mode, like, keep_time=True))
        self._undo.append((lambda: read_if_there(path) != old, put_back))
        if data is None:
            path.unlink()
        else:
            _put(path, _filler(data, old_mode if mode is None else mode, like))

    def make_folder(self, path: Path) -> None:
        if not path.is_dir():
            self._undo.append((path.is_dir, path.rmdir))
            _make_folder(path, FOLDER_MODE, path.parent.stat())

    def remove_if_empty(self, folder: Path) -> None:
        if folder.is_dir() and not any(folder.iterdir()):
            like = folder.stat()
            self._undo.append(
                (lambda: not folder.is_dir(), partial(_make_folder, folder, like.st_mode, like))
            )
            folder.rmdir()


@contextmanager
def transaction() -> Iterator[Journal]:
    """Undoing passes only through states that a kill could have left, so it is as safe as the run."""
    journal = Journal()
    try:
        yield journal
    except BaseException as error:
        outcome = "Nothing was changed"
        try:
            journal.take_back()
        except OSError:
            outcome = "The change is unfinished; the next `apply` or `revert` puts it right"
        if not isinstance(error, OSError):
            raise
        advice = _NEXT_STEPS.get(error.errno or 0, "Remove the cause and run the command again")
        raise PatchkitError(
            f"cannot write {error.filename}: {error.strerror}. {outcome}. {advice}"
        ) from error
