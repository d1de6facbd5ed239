"""Make the files equal a plan. Applying, reverting and recovering from a kill are all this one function.

The order of the writes is the guarantee. RECORD lists a file before it exists; a receipt with the old and the
new hashes, then the originals, come before the first source file; the receipt is complete after the last.
"""

from __future__ import annotations

import glob
import os
import stat
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from patchkit.install.journal import FILE_MODE, TEMPORARY, Journal, transaction
from patchkit.install.receipt import ORIGINALS, RECEIPT, Receipt, RecordedFile, digest
from patchkit.source.installed import Installed


class Goal(NamedTuple):
    installed: Installed
    files: Mapping[str, bytes | None]  # Those that differ from their originals; None deletes.
    receipt: Receipt  # Its `files` and `folders` are filled in here.
    keep_receipt: bool = True


def sync(goals: Sequence[Goal]) -> bool:
    """Whether anything was written. The first goal's receipt covers the rest: it opens and closes the run."""
    jobs = [_Job(goal) for goal in goals]
    if all(job.is_done() for job in jobs):
        return False
    others = tuple(job.installed.package for job in jobs[1:])
    jobs[0].pending = jobs[0].pending._replace(packages=others)
    with transaction() as journal:
        for job in jobs:
            job.announce(journal)
        for job in jobs:
            job.write_files(journal)
        for job in reversed(jobs):
            job.finish(journal)
    return True


def restore(installed: Installed, files: Mapping[str, bytes | None]) -> None:
    """Undo edits made by hand. `files` are what RECORD and the receipt describe already."""
    installed.check_inside(*files)
    with transaction() as journal:
        for path, data in files.items():
            journal.write(installed.root / path, data)
            _remove_bytecode(journal, installed.root / path)


class _Job:
    def __init__(self, goal: Goal) -> None:
        self.installed = installed = goal.installed
        self.root, self.state = installed.root, installed.location.state
        self.keep_receipt = goal.keep_receipt
        self.originals = {path: installed.read(path) for path in sorted({*installed.tracked, *goal.files})}
        self.contents = {**self.originals, **goal.files}
        installed.check_inside(*self.contents)
        entries = {path: self._entry(path) for path in self.contents}

        self.needed_folders = _folders_of(path for path, data in self.contents.items() if data is not None)
        made = installed.receipt.folders if installed.receipt else ()
        missing = (folder for folder in self.needed_folders if not (self.root / folder).is_dir())
        folders = tuple(sorted({*made, *missing}))
        self.pending = goal.receipt._replace(files=entries, folders=folders, complete=False)
        self.final = goal.receipt._replace(
            files={path: entries[path]._replace(earlier=()) for path in goal.files},
            folders=tuple(sorted(set(folders).intersection(_folders_of(goal.files)))),
        )

    def _entry(self, path: str) -> RecordedFile:
        file = self.root / path
        known = self.installed.tracked.get(path)
        mode = known.mode if known else stat.S_IMODE(file.stat().st_mode) if file.is_file() else FILE_MODE
        original, patched = digest(self.originals[path]), digest(self.contents[path])
        earlier = (self.installed.found[path],) if known else ()
        return RecordedFile(original, patched, mode, self.installed.record.lines.get(path), earlier)

    def is_done(self) -> bool:
        installed, receipt = self.installed, self.installed.receipt
        # The fingerprint only saves time. A new patchkit has another, and must not need to write for that.
        comparable = receipt and receipt._replace(fingerprint=self.final.fingerprint)
        return (
            not (installed.interrupted or installed.replaced)
            and comparable == (self.final if self.keep_receipt else None)
            and all(installed.found[path] == file.patched for path, file in self.final.files.items())
        )

    def announce(self, journal: Journal) -> None:
        saved = self._saved(self.pending)
        stored = [*saved, *(self.state / ORIGINALS).glob("*"), self.state / RECEIPT]
        folders = {
            self.state / ORIGINALS,
            self.state,
            self.state.parent,
            *((self.root / p).parent for p in self.contents),
        }
        temporaries = [folder / TEMPORARY for folder in sorted(folders)]
        self.in_flux = {str(file.relative_to(self.root)): None for file in (*stored, *temporaries)}
        if self.installed.replaced and not self.installed.record_lists_receipt:
            # Once RECORD lists the old receipt again, nothing would show that it is out of date.
            journal.write(self.state / RECEIPT, self.pending.to_bytes())
        # A source file's line may only change once a receipt holds the original line.
        self._write_record(journal, {**self.in_flux, **dict.fromkeys(self.installed.tracked)})
        for temporary in temporaries:
            journal.write(temporary, None)
        journal.make_folder(self.state)
        journal.write(self.state / RECEIPT, self.pending.to_bytes())
        for file, data in saved.items():
            journal.make_folder(file.parent)
            journal.write(file, data)
        self._write_record(journal, {**self.in_flux, **dict.fromkeys(self.contents)})

    def write_files(self, journal: Journal) -> None:
        for folder in self.needed_folders:
            journal.make_folder(self.root / folder)
        for path, data in self.contents.items():
            if data != self.installed.on_disk(path) or self.installed.interrupted:
                journal.write(self.root / path, data, self.pending.files[path].mode)
                _remove_bytecode(journal, self.root / path)
        for folder in sorted(set(self.pending.folders) - set(self.final.folders), reverse=True):
            journal.remove_if_empty(self.root / folder / "__pycache__")
            journal.remove_if_empty(self.root / folder)

    def finish(self, journal: Journal) -> None:
        patched = {path: self.contents[path] for path in self.final.files}
        self._write_record(journal, {**self.in_flux, **patched})
        kept = self._saved(self.final)
        for file in sorted((self.state / ORIGINALS).glob("*")):
            if file not in kept:
                journal.write(file, None)
        journal.remove_if_empty(self.state / ORIGINALS)
        if self.keep_receipt:
            kept[self.state / RECEIPT] = self.final.to_bytes()
        journal.write(self.state / RECEIPT, kept.get(self.state / RECEIPT))
        journal.remove_if_empty(self.state)
        self._write_record(
            journal, {**{str(file.relative_to(self.root)): kept[file] for file in kept}, **patched}
        )

    def _saved(self, receipt: Receipt) -> dict[Path, bytes | None]:
        files = receipt.files.items()
        return {
            self.state / ORIGINALS / file.original: self.originals[path]
            for path, file in files
            if file.original
        }

    def _write_record(self, journal: Journal, files: Mapping[str, bytes | None]) -> None:
        if self.installed.record_file:
            journal.write(self.installed.record_file, self.installed.record.with_files(files))


def _folders_of(paths: Iterable[str]) -> list[str]:
    """Parents before their children."""
    return sorted({str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]})


def _remove_bytecode(journal: Journal, source: Path) -> None:
    """For every interpreter: Python never checks an unchecked-hash `.pyc` against its source."""
    if source.suffix != ".py":
        return
    folders = [source.parent / "__pycache__"]
    if sys.pycache_prefix:
        folders.append(Path(sys.pycache_prefix, os.path.relpath(source.parent, "/")))
    for folder in folders:
        for cached in folder.glob(f"{glob.escape(source.stem)}.*.pyc"):
            journal.write(cached, None)
    journal.write(source.with_suffix(".pyc"), None)
