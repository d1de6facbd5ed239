"""A wheel on a server as a source: the cache first, then the server for what the cache lacks."""

import json
import threading
from collections.abc import Callable, Collection, Iterable
from typing import IO, TYPE_CHECKING, cast

from patchkit.errors import PatchkitError
from patchkit.source import progress
from patchkit.source.archive import Archive, Manifest
from patchkit.source.cache import Cache
from patchkit.source.index import Index
from patchkit.source.wheel import Wheel

if TYPE_CHECKING:
    from patchkit.source.remote_file import RemoteFile

_MANIFEST = "manifest"


def is_cached(cache: Cache, key: str) -> bool:
    return cache.has(f"wheels/{key}", _MANIFEST)


class RemoteWheel(Wheel):
    """`locate` gives the wheel's URL, and is called only when the cache falls short.

    With `recheck`, the wheel may have been replaced under its name, so its directory is read anew.
    """

    def __init__(
        self,
        index: Index,
        filename: str,
        key: str,
        sha256: str | None,
        locate: Callable[[], str],
        recheck: bool = False,
    ) -> None:
        self._index = index
        self._filename = filename
        self._label = " ".join(filename.split("-")[:2])
        self._group = f"wheels/{key}"
        self._sha256 = sha256
        self._locate = locate
        self._lock = threading.Lock()
        self._remote: tuple[RemoteFile, Archive] | None = None

        saved = None if recheck and not index.offline else index.cache.get(self._group, _MANIFEST)
        if saved:
            super().__init__(Manifest(**json.loads(saved)))
            return
        self._require_network("it")
        with progress.fetching(self._label):
            manifest, self._remote = self._connect()
        super().__init__(manifest)
        if self._remote[0].is_downloaded:
            self._fetch([])

    def prefetch(self, paths: Iterable[str]) -> None:
        if not self._index.offline and (missing := self._missing(paths)):
            with self._lock:
                # Another thread may have fetched them meanwhile.
                if missing := self._missing(missing):
                    self._fetch(missing)

    def _read(self, path: str) -> bytes:
        if (data := self._cached(path)) is not None:
            return data
        self._require_network(path)
        with self._lock:
            if (data := self._cached(path)) is not None:
                return data
            return self._fetch([path]).read(path)

    def _fetch(self, paths: Collection[str]) -> Archive:
        with progress.fetching(self._label):
            file, archive = self._remote = self._remote or self._reconnect()
            if file.is_downloaded:
                # Keep all the code, so that the next run need not download the wheel for one more file.
                paths = {*paths, *self._missing(p for p in self._manifest.checksums if p.endswith(".py"))}
            small = [path for path in paths if not archive.is_too_large(path)]
            file.load(map(archive.span, small))
            for path in small:
                self._index.cache.put(self._group, self._entry(path), archive.read(path))
            file.load([])  # Frees the memory.
        return archive

    def _connect(self) -> "tuple[Manifest, tuple[RemoteFile, Archive]]":
        from patchkit.source.remote_file import RemoteFile

        file = RemoteFile(self._index.client(), self._locate(), self._sha256)
        archive = Archive(self._filename, cast(IO[bytes], file))
        manifest = archive.manifest()
        self._index.cache.put(self._group, _MANIFEST, json.dumps(vars(manifest)).encode())
        return manifest, (file, archive)

    def _reconnect(self) -> "tuple[RemoteFile, Archive]":
        manifest, remote = self._connect()
        if manifest != self._manifest:
            raise PatchkitError(f"{self._filename} has changed since it was cached. Run the command again.")
        return remote

    def _entry(self, path: str) -> str:
        """With the CRC in its name, an entry from a wheel that was since replaced is never served."""
        return f"{self._manifest.checksums[path]} {path}"

    def _cached(self, path: str) -> bytes | None:
        return self._index.cache.get(self._group, self._entry(path))

    def _missing(self, paths: Iterable[str]) -> list[str]:
        known = self._manifest.checksums.keys() & paths
        return [path for path in known if not self._index.cache.has(self._group, self._entry(path))]

    def _require_network(self, what: str) -> None:
        if self._index.offline:
            raise PatchkitError(
                f"cannot read {self._filename} offline: the cache in {self._index.cache.root} lacks {what}. "
                "Run once without --offline."
            )
