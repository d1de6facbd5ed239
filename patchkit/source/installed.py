"""An installed package as it was before patchkit wrote to it, and how it stands now."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from functools import cached_property

from patchkit.errors import PatchkitError
from patchkit.install.journal import TEMPORARY, read_if_there
from patchkit.install.receipt import ORIGINALS, RECEIPT, RecordedFile, digest, read_receipt
from patchkit.install.record import Record
from patchkit.registry.patch import VLLM
from patchkit.target.package import Package


class Installed:
    """A `Source`. Use one only while the target is locked: it remembers what it has seen."""

    def __init__(self, location: Package) -> None:
        self.location = location
        self.package, self.version, self.root = location.name, location.version, location.root
        self.receipt = read_receipt(location.state)
        self.recorded_files = self.receipt.files if self.receipt else {}
        self.found = {path: digest(self.on_disk(path)) for path in self.recorded_files}

    @cached_property
    def tracked(self) -> dict[str, RecordedFile]:
        """The files that patchkit wrote. After an upgrade, those that it replaced are new originals."""
        upgraded = self.receipt is not None and self.receipt.version != self.version
        return {
            path: file
            for path, file in self.recorded_files.items()
            if not upgraded or file.knows(self.found[path])
        }

    @cached_property
    def modified(self) -> list[str]:
        return [path for path, file in self.tracked.items() if not file.knows(self.found[path])]

    @cached_property
    def interrupted(self) -> bool:
        """Whether the last run that wrote here did not get to its end."""
        state, dist_info = self.location.state, self.location.dist_info
        if state.exists() if self.receipt is None else not self.receipt.complete:
            return True
        leftovers = [folder / TEMPORARY for folder in (state, state / ORIGINALS, dist_info) if folder]
        return TEMPORARY.encode() in self._record_bytes or any(map(os.path.lexists, leftovers))

    @cached_property
    def _record_bytes(self) -> bytes:
        return (self.location.dist_info / "RECORD").read_bytes() if self.location.dist_info else b""

    @cached_property
    def record(self) -> Record:
        # Only a RECORD that lists the receipt is one that patchkit has edited.
        prefix = f"{self.location.state.relative_to(self.root)}/"
        edited = f"{prefix}{RECEIPT},".encode() in self._record_bytes
        return Record(self._record_bytes, prefix, self.recorded_files if edited else {})

    @cached_property
    def top_levels(self) -> set[str]:
        if self.package == VLLM or not self.location.dist_info:
            return {self.location.import_name}
        firsts = {path.partition("/")[0] for path in self.record.lines}
        return {
            first
            for first in firsts
            if first not in ("", "..", "__pycache__") and not first.endswith("-info")
        }

    def check_inside(self, path: str) -> None:
        folder = os.path.realpath((self.root / path).parent)
        top = path.partition("/")[0]
        limit = os.path.join(os.path.realpath(self.root), top if "/" in path else "", "")
        if top not in self.top_levels:
            raise PatchkitError(
                f"{path} is not a part of {self.package}. Correct the patch's `file` or `package`"
            )
        if not os.path.join(folder, "").startswith(limit):
            raise PatchkitError(
                f"{path} lies behind a link that leaves the package, in {folder}, which other installs may "
                "share. To patch that place, name it with --root"
            )

    def on_disk(self, path: str) -> bytes | None:
        return read_if_there(self.root / path)

    def read(self, path: str) -> bytes | None:
        file = self.tracked.get(path)
        if file is None or self.found[path] == file.original:
            return self.on_disk(path) if path.partition("/")[0] in self.top_levels else None
        data = read_if_there(self.location.state / ORIGINALS / file.original) if file.original else None
        if digest(data) != file.original:
            raise PatchkitError(
                f"the saved original of {path} is missing or damaged, in {self.location.state / ORIGINALS}. "
                f"Reinstall {self.package} (in a checkout, restore that file), then apply again"
            )
        return data

    @cached_property
    def _paths(self) -> set[str]:
        paths = {top for top in self.top_levels if (self.root / top).is_file()}
        for top in self.top_levels:
            for folder, subfolders, names in os.walk(self.root / top):
                subfolders[:] = [name for name in subfolders if name != "__pycache__"]
                prefix = os.path.relpath(folder, self.root)
                paths.update(f"{prefix}/{name}" for name in names)
        return (paths - self.tracked.keys()) | {path for path, file in self.tracked.items() if file.original}

    def paths(self) -> Collection[str]:
        return self._paths

    def prefetch(self, paths: Iterable[str]) -> None:
        """Local files need no announcing."""

    def differs_from_record(self, path: str) -> bool:
        data = self.read(path)
        return data is not None and self.record.differs(path, data)
