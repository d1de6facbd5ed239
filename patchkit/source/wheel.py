"""A wheel as a source: what every wheel has in common, and a wheel on this machine."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from patchkit.install.record import Record
from patchkit.source.archive import Archive, Manifest


class Wheel(ABC):
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    @property
    def package(self) -> str:
        return self._manifest.package

    @property
    def version(self) -> str:
        return self._manifest.version

    def has_same_files(self, other: "Wheel") -> bool:
        return self._manifest == other._manifest

    def read(self, path: str) -> bytes | None:
        return self._read(path) if path in self._manifest.checksums else None

    def paths(self) -> Collection[str]:
        return self._paths

    def differs_from_record(self, path: str) -> bool:
        data = self.read(path)
        return data is not None and self._record.differs(path, data)

    @abstractmethod
    def prefetch(self, paths: Iterable[str]) -> None: ...

    @abstractmethod
    def _read(self, path: str) -> bytes: ...

    @cached_property
    def _paths(self) -> frozenset[str]:
        return frozenset(
            path
            for path in self._manifest.checksums
            if not path.endswith(".pyc") and not path.partition("/")[0].endswith((".dist-info", ".data"))
        )

    @cached_property
    def _record(self) -> Record:
        metadata = f"{self._manifest.dist_info}/"
        return Record(self.read(f"{metadata}RECORD") or b"", metadata, {})


class LocalWheel(Wheel):
    def __init__(self, path: Path) -> None:
        self._archive = Archive(str(path), path)
        super().__init__(self._archive.manifest())

    def prefetch(self, paths: Iterable[str]) -> None:
        """A local read needs no batching."""

    def _read(self, path: str) -> bytes:
        return self._archive.read(path)
