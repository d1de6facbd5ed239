"""Bytes kept between runs. An entry is whole or absent, so runs can share the folder without a lock."""

import hashlib
import os
import threading
import zlib
from contextlib import suppress
from pathlib import Path

from patchkit.source.progress import note

# Raise this when the meaning of any entry changes.
_LAYOUT = "v1"


def digest(*parts: str) -> str:
    """A name for `parts` that is safe as a file name and gives none of them away."""
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:32]


class Cache:
    """Where the folder cannot be written, entries last for this run only."""

    def __init__(self) -> None:
        base = os.environ.get("XDG_CACHE_HOME", "")
        self.root = Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "patchkit")
        self._unsaved: dict[str, bytes] = {}
        self._lock = threading.Lock()

    def get(self, group: str, name: str) -> bytes | None:
        """The entry, or None if it is absent or was damaged on disk."""
        path = self._path(group, name)
        if path in self._unsaved:
            return self._unsaved[path]
        try:
            with open(path, "rb") as file:
                checksum, data = file.read(4), file.read()
        except OSError:
            return None
        return data if checksum == _checksum(data) else None

    def has(self, group: str, name: str) -> bool:
        path = self._path(group, name)
        return path in self._unsaved or os.path.exists(path)

    def put(self, group: str, name: str, data: bytes) -> None:
        path = self._path(group, name)
        draft = f"{path}.{os.urandom(8).hex()}.tmp"
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(draft, "xb") as file:
                file.write(_checksum(data) + data)
            os.replace(draft, path)
        except OSError as error:
            with suppress(OSError):
                os.unlink(draft)
            with self._lock:
                if not self._unsaved:
                    note(f"cannot write the cache in {self.root}: {error.strerror}. Set XDG_CACHE_HOME.")
                self._unsaved[path] = data

    def _path(self, group: str, name: str) -> str:
        return os.path.join(self.root, _LAYOUT, group, digest(name))


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "big")
