"""An installed package as it was before patchkit wrote to it, and how it stands now."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from functools import cached_property

from patchkit.errors import PatchkitError
from patchkit.install.journal import TEMPORARY, read_if_there
from patchkit.install.receipt import ORIGINALS, RECEIPT, RecordedFile, digest, read_receipt, unusable
from patchkit.install.record import Record
from patchkit.registry.patch import VLLM
from patchkit.target.package import UNKNOWN, Package


class Installed:
    """A `Source`. Use one only while the target is locked: it remembers what it has seen."""

    def __init__(self, location: Package) -> None:
        self.location = location
        self.package, self.version, self.root = location.name, location.version, location.root
        record = location.dist_info / "RECORD" if location.dist_info else None
        self.record_file = record if record and record.is_file() else None
        self.receipt = read_receipt(location.state)
        if self.receipt is None and self._had_a_receipt():
            raise unusable(location.state, "missing")
        self.recorded_files = self.receipt.files if self.receipt else {}
        self.found = {path: digest(self.on_disk(path)) for path in self.recorded_files}

    def _had_a_receipt(self) -> bool:
        """Originals never outlive their receipt, and only a run under way lists one that is not there."""
        listed = self.record_lists_receipt and TEMPORARY.encode() not in self._record_bytes
        return listed or any((self.location.state / ORIGINALS).glob("[0-9a-f]" * 64))

    @cached_property
    def replaced(self) -> bool:
        """Whether other code was put here since the receipt was written, and the receipt left standing."""
        if self.receipt is None:
            return False
        if self.record_file and not self.record_lists_receipt:
            return True
        return len({self.receipt.version, self.location.stamp} - {UNKNOWN}) == 2

    @cached_property
    def tracked(self) -> dict[str, RecordedFile]:
        """The files that patchkit wrote. Those that an upgrade has replaced since are new originals."""
        files = self.recorded_files.items()
        return {path: file for path, file in files if not self.replaced or self._has_survived(path, file)}

    def _has_survived(self, path: str, file: RecordedFile) -> bool:
        if not file.knows(self.found[path]):
            return False
        if path in self.record.lines:
            return self.record.differs(path, self.on_disk(path) or b"")
        return file.original is None or not self.record_file

    @cached_property
    def modified(self) -> list[str]:
        return [path for path, file in self.tracked.items() if not file.knows(self.found[path])]

    @cached_property
    def interrupted(self) -> bool:
        """Whether the last run that wrote here did not get to its end."""
        state, dist_info = self.location.state, self.location.dist_info
        if self.receipt is None:
            if state.is_dir() and set(os.listdir(state)) <= {ORIGINALS}:
                return True
        elif not self.receipt.complete:
            return True
        leftovers = [folder / TEMPORARY for folder in (state, state / ORIGINALS, dist_info) if folder]
        return TEMPORARY.encode() in self._record_bytes or any(map(os.path.lexists, leftovers))

    @cached_property
    def _record_bytes(self) -> bytes:
        return self.record_file.read_bytes() if self.record_file else b""

    @property
    def _state_prefix(self) -> str:
        return f"{self.location.state.relative_to(self.root)}/"

    @cached_property
    def record_lists_receipt(self) -> bool:
        """Only such a RECORD is one that patchkit has edited."""
        return f"{self._state_prefix}{RECEIPT},".encode() in self._record_bytes

    @cached_property
    def record(self) -> Record:
        edited = self.recorded_files if self.record_lists_receipt else {}
        return Record(self._record_bytes, self._state_prefix, edited)

    @cached_property
    def top_levels(self) -> set[str]:
        if self.package == VLLM or not self.record_file:
            return {self.location.import_name}
        firsts = {path.partition("/")[0] for path in self.record.lines}
        return {
            first
            for first in firsts
            if first not in ("", "..", "__pycache__") and not first.endswith("-info")
        }

    def check_inside(self, *paths: str) -> None:
        if problems := [problem for path in dict.fromkeys(paths) if (problem := self._way_out(path))]:
            raise PatchkitError("\n".join(problems))

    def _way_out(self, path: str) -> str:
        folder = os.path.realpath((self.root / path).parent)
        top = path.partition("/")[0]
        limit = os.path.join(os.path.realpath(self.root), top if "/" in path else "", "")
        if top not in self.top_levels:
            return f"{path} is not a part of {self.package}. Correct the patch's `file` or `package`"
        if not os.path.join(folder, "").startswith(limit):
            return (
                f"{path} lies behind a link that leaves the package, in {folder}, which other installs may "
                "share. To patch that place, name it with --root"
            )
        return ""

    def on_disk(self, path: str) -> bytes | None:
        return read_if_there(self.root / path)

    def read(self, path: str) -> bytes | None:
        file = self.tracked.get(path)
        if file is None or self.found[path] == file.original:
            return self.on_disk(path) if path.partition("/")[0] in self.top_levels else None
        data = self._saved(file)
        if digest(data) != file.original:
            lost = [name for name, each in self.tracked.items() if digest(self._saved(each)) != each.original]
            raise PatchkitError(
                f"the saved original of {', '.join(lost)} is missing or damaged, in "
                f"{self.location.state / ORIGINALS}. "
                f"Reinstall {self.package} (in a checkout, restore those files), then apply again"
            )
        return data

    def _saved(self, file: RecordedFile) -> bytes | None:
        return read_if_there(self.location.state / ORIGINALS / file.original) if file.original else None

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
