"""Read-only views of one package's files: installed, in a wheel file, or in a remote wheel."""

from collections.abc import Collection, Iterable
from typing import Protocol


class Source(Protocol):
    """Paths are as in a wheel: relative, with forward slashes, such as `vllm/envs.py`."""

    @property
    def package(self) -> str: ...

    @property
    def version(self) -> str: ...

    def read(self, path: str) -> bytes | None:
        """The file's bytes, or None if the package has no such file."""

    def paths(self) -> Collection[str]:
        """Every file of the package, compiled ones included, without its metadata and bytecode."""

    def prefetch(self, paths: Iterable[str]) -> None:
        """Announce reads, so that a remote source can batch them. Unknown paths are ignored."""

    def differs_from_record(self, path: str) -> bool:
        """Whether something changed the file after the package was built."""
