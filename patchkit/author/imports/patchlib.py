"""What `_patchlib`'s three functions do, over any store of text.

Scripts under `--run` import this very file as `_patchlib`, so it needs only the standard library.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any


class AnchorError(Exception):
    pass


class Library:
    def __init__(self, read: Callable[[Any], str | None], write: Callable[[Any, str], None]) -> None:
        self._read, self._write = read, write
        self.labels: list[str] = []
        self.guards: list[tuple[Any, str, bool]] = []  # Path, marker, and whether it came before every edit.
        self.guard_tripped = False

    def apply(self, path: Any, anchor: str, new: str, sentinel: str = "", label: str = "") -> None:
        self.apply_any(path, [(anchor, new)], sentinel, label)

    def apply_any(
        self, path: Any, variants: Sequence[Sequence[str]], sentinel: str = "", label: str = ""
    ) -> None:
        text = self._read(path)
        if text is None:
            raise AnchorError(f"{label}: the file {path} does not exist")
        if sentinel and sentinel in text:
            raise AnchorError(f"{label}: its marker is in {path} already, so the script would skip this edit")
        matching = [(anchor, new) for anchor, new in variants if text.count(anchor) == 1]
        if not matching:
            counts = " or ".join(str(text.count(anchor)) for anchor, _ in variants)
            raise AnchorError(f"{label}: the anchor occurs {counts} times in {path}, not once")
        self._write(path, text.replace(*matching[0]))
        self.labels.append(label)

    def skip_if_upstream(self, path: Any, marker: str, label: str = "", reason: str = "") -> bool:
        self.guards.append((path, marker, not self.labels))
        is_there = marker in (self._read(path) or "")
        self.guard_tripped |= is_there
        return is_there
