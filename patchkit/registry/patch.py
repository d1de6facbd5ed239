"""A patch, as the rest of the program sees it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

from patchkit.rewrite.edit import Edit

VLLM = "vllm"
PLATFORMS = ("cuda", "rocm", "cpu", "xpu", "tpu")


def package_name(name: str) -> str:
    """The normalised form of PEP 503. `packaging.utils` has it too, but takes 20 ms to import."""
    return re.sub(r"[-_.]+", "-", name).lower()


class FixedIf(NamedTuple):
    file: str
    scope: str
    find: str
    by_text: bool = False


class Patch(NamedTuple):
    id: str
    summary: str
    edits: tuple[Edit, ...]
    body: dict[str, Any]  # The table as it was read, which is what a receipt stores.
    description: str = ""
    package: str = VLLM
    versions: str = ""
    fixed_in: str = ""
    fixed_if: FixedIf | None = None
    upstream: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    folder: Path | None = None  # None if it comes from a receipt.

    @property
    def files(self) -> list[str]:
        """Every file that judging it may read."""
        edited = [file for edit in self.edits for file in edit.files]
        return list(dict.fromkeys([*edited, self.fixed_if.file] if self.fixed_if else edited))
