"""What each anchor script does to the files, one script after another."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from patchkit.author.imports.patchlib import AnchorError, Library
from patchkit.author.imports.script_reader import Computes, Stop, read_script
from patchkit.errors import PatchkitError, Refused
from patchkit.plan.snapshot import Snapshot
from patchkit.registry.schema import path_problem
from patchkit.rewrite.document import Document
from patchkit.rewrite.lexing import with_newlines

_RUN_SECONDS = 120
_BINARY = re.compile(r"\.(so(\.\d+)*|a|co|cubin|hsaco|bin|pyc)$")


class ScriptEffect(NamedTuple):
    files: dict[str, Document | None]
    summary: str
    guards: list[tuple[str, str, bool]]
    guard_tripped: bool


def _relative(path: Any) -> str:
    relative = re.sub(r"^.*/(site|dist)-packages/", "", os.path.normpath(str(path)))
    if problem := path_problem(relative):
        raise Refused(f"the script's file `{path}` {problem}")
    return relative


class ScriptRunner:
    """Keeps the text as the scripts leave it, since one may anchor on an earlier one's exact words."""

    def __init__(self, base_of: Callable[[str], Snapshot | None], *, may_run: bool) -> None:
        self._base_of, self._may_run = base_of, may_run
        self._written: dict[str, Document | None] = {}

    def _document(self, path: str) -> Document | None:
        if path in self._written:
            return self._written[path]
        top = path.partition("/")[0]
        base = self._base_of(top)
        if base is None:
            raise Refused(
                f"it edits {path}, and {top} is not at hand. Install it, or add --package {top}==VERSION"
            )
        return base.document(path)

    def effect_of(self, script: Path, source: str) -> ScriptEffect:
        try:
            effect = self._read(script, source)
        except Computes as computes:
            if not self._may_run:
                raise Refused(
                    f"it computes something ({computes}). Pass --run to run it on a scratch copy"
                ) from computes
            effect = self._run(script, source)
        self._written.update(effect.files)
        return effect

    def _read(self, script: Path, source: str) -> ScriptEffect:
        files: dict[str, Document | None] = {}

        def read(path: Any) -> str | None:
            document = files.get(_relative(path)) or self._document(_relative(path))
            return with_newlines(document.text) if document else None

        library = Library(read, lambda path, text: files.update({_relative(path): Document(text)}))
        try:
            with suppress(Stop):
                read_script(
                    source,
                    script.name,
                    {n: getattr(library, n) for n in ("apply", "apply_any", "skip_if_upstream")},
                )
        except AnchorError as error:
            if not library.guard_tripped:
                raise Refused(str(error)) from error
        return _effect(files, library.labels, library.guards, library.guard_tripped)

    def _run(self, script: Path, source: str) -> ScriptEffect:
        with tempfile.TemporaryDirectory(prefix="patchkit-") as folder:
            scratch, result = Path(folder, "site-packages"), Path(folder, "result.json")
            for top in {"vllm", *re.findall(r"""["'/](\w+)["'/]""", source)}:
                self._copy(top, scratch)
            before = _stamps(scratch)
            command: list[str | Path] = [
                sys.executable,
                "-B",
                Path(__file__).with_name("sandbox_main.py"),
                scratch,
                script.resolve(),
                result,
            ]
            try:
                done = subprocess.run(
                    command,
                    cwd=scratch,
                    capture_output=True,
                    input=b"",
                    timeout=_RUN_SECONDS,
                    env=os.environ | {"TMPDIR": folder},
                )
            except subprocess.TimeoutExpired as error:
                raise PatchkitError(f"it ran for more than {_RUN_SECONDS} s") from error
            labels, guards, tripped = json.loads(result.read_text()) if result.exists() else ([], [], False)
            if done.returncode and not tripped:
                last_words = (
                    (done.stderr or done.stdout).decode("utf-8", "replace").strip().rpartition("\n")[2]
                )
                raise Refused(f"it failed when run: {last_words}")
            after = _stamps(scratch)
            files = {
                path: Document.from_bytes((scratch / path).read_bytes(), path) if path in after else None
                for path in sorted({*before, *after})
                if before.get(path) != after.get(path)
            }
        return _effect(files, labels, guards, tripped)

    def _copy(self, top: str, scratch: Path) -> None:
        base = self._base_of(top)
        if base is None:
            return
        paths = [
            path
            for path in {*base.paths(), *self._written}
            if path.startswith(f"{top}/") and not _BINARY.search(path)
        ]
        base.prefetch(paths)
        for path in paths:
            new = self._written.get(path)
            data = new.to_bytes() if new else None if path in self._written else base.read(path)
            if data is not None:
                (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                (scratch / path).write_bytes(data)
                os.utime(scratch / path, (0, 0))  # So that any write shows, however soon it comes.


def _stamps(folder: Path) -> dict[str, int]:
    return {
        str(file.relative_to(folder)): file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()
    }


def _effect(
    files: dict[str, Document | None], labels: list[str], guards: list[Any], tripped: bool
) -> ScriptEffect:
    summary = "; ".join(dict.fromkeys(" ".join(str(label).split()) for label in labels if label))
    return ScriptEffect(
        files, summary, [(_relative(path), marker, first) for path, marker, first in guards], tripped
    )
