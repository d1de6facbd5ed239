"""What the checks see of a package."""

import ast
from collections.abc import Collection, Iterable
from typing import Protocol


class Modules(Protocol):
    """One state of a package, before or after some patches. Paths are a `Source`'s."""

    def tree(self, path: str) -> ast.Module | None:
        """The file's syntax tree, or None if it is absent or does not parse.

        Trees are cached and shared, so never change one. A patched tree shares its untouched nodes with
        the original, and its line numbers mean nothing.
        """

    def read(self, path: str) -> bytes | None: ...

    def paths(self) -> Collection[str]: ...

    def prefetch(self, paths: Iterable[str]) -> None: ...
