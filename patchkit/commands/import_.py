"""`patchkit import`: turn a diff, an anchor script or a folder of scripts into patches."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from patchkit.author.draft import Change, Draft, Workbench
from patchkit.author.imports.diff_change import change_from_diff, sort_files
from patchkit.author.imports.diff_file import parse_diff, subject_of
from patchkit.author.imports.reading import PULL_REQUEST, read_file, read_given
from patchkit.author.imports.scripts import ScriptEffect, ScriptRunner
from patchkit.commands.request import Request
from patchkit.commands.shared.bases import Bases, open_bases
from patchkit.commands.shared.saving import check_free, existing_patches, own_registry, save_drafts
from patchkit.errors import PatchkitError, Refused
from patchkit.plan.snapshot import Snapshot
from patchkit.registry.patch import VLLM, Patch
from patchkit.report.model import Report


def run(request: Request) -> Report:
    check_free(own_registry(request), request.id, request)
    path = Path(request.file)
    is_scripts = "://" not in request.file and (path.is_dir() or path.suffix == ".py")
    text = "" if is_scripts else read_given(request.file, request.index_url, offline=request.offline)
    with open_bases(request) as bases:
        load: Callable[[_Importer], list[Draft]] = (
            _Importer.scripts if is_scripts else lambda each: each.diff(text)
        )
        importer = _Importer(request, bases, [])
        try:
            drafts = load(importer)
        except Refused as on_originals:
            # It may have been written against code that earlier patches made.
            earlier = {**(bases.site.recorded({}) if bases.site else {}), **existing_patches(request)}
            importer = _Importer(
                request, bases, [patch for patch in earlier.values() if patch.id != request.id]
            )
            try:
                drafts = load(importer) if importer.earlier else []
            except Refused:
                drafts = []
            if not drafts:
                raise on_originals from None
        return save_drafts(request, drafts, bases.report(), importer.notes)


class _Importer:
    def __init__(self, request: Request, bases: Bases, earlier: list[Patch]) -> None:
        self.request, self.bases, self.earlier = request, bases, earlier
        self.notes: list[str] = []
        self._bench = cache(self._new_bench)

    def _new_bench(self, package: str) -> Workbench:
        source = self.bases.source(package)
        assert source is not None
        return Workbench(
            package, Snapshot(source), self.bases.version(package), self.earlier, self.bases.platform
        )

    def _add(self, package: str, patch_id: str, summary: str, change: Change, **more: Any) -> Draft:
        request = self.request
        is_given = request.versions is not None and (package == VLLM or patch_id == request.id)
        versions = request.versions if is_given else self.bases.default_range(package)
        return self._bench(package).add(
            patch_id, {"summary": request.summary or summary, "versions": versions, **more}, change
        )

    def diff(self, text: str) -> list[Draft]:
        from patchkit.source.urls import redact

        given = self.request.file
        name = "standard input" if given == "-" else redact(given) if "://" in given else given
        diffs = parse_diff(text, name)
        tops = sorted({diff.path.partition("/")[0] for diff in diffs if "/" in diff.path} - {"tests", "docs"})
        owned = [top for top in tops if self.bases.owner_of(top)]
        if not owned:
            raise Refused(f"{name} changes no file of the package. Its paths must start with vllm/")
        top = VLLM if VLLM in owned else owned[0]
        files = sort_files(diffs, top, self.request.leave_out)
        if others := [path for path in files.left_out if path.partition("/")[0] in owned and "(" not in path]:
            raise Refused(
                f"{others[0]} is in another package than {top}. Import each by itself, with --leave-out"
            )
        self.notes += [f"left out, as no part of the installed package: {path}" for path in files.left_out]
        package = self.bases.owner_of(top) or VLLM
        try:
            change = change_from_diff(files.inside, self._bench(package).state)
        except Refused as error:
            advice = "Import it with --vllm on the release that it was written for, then run `patchkit port`"
            raise Refused(
                f"{error}\nthe diff is not for {package} {self.bases.version(package)}. {advice}"
            ) from error
        pull = PULL_REQUEST.fullmatch(given)
        summary = subject_of(text) or f"Imported from {Path(name).name}"
        return [self._add(package, self.request.id, summary, change, upstream=[pull[1]] if pull else [])]

    def scripts(self) -> list[Draft]:

        given = Path(self.request.file)
        scripts = [given] if not given.is_dir() else sorted(given.glob("[!_.]*.py"), key=_natural_order)
        if given.is_dir():
            unread = sorted(
                file.name for file in given.iterdir() if file.suffix in (".diff", ".patch", ".sh")
            )
            self.notes += [f"{name} is no Python script, so it was not imported" for name in unread]

        @cache
        def base_of(top: str) -> Snapshot | None:
            owner = self.bases.owner_of(top)
            return self._bench(owner).state if owner else None

        runner = ScriptRunner(base_of, may_run=self.request.run)
        drafts: list[Draft] = []
        failures: list[PatchkitError] = []
        for script in scripts:
            stem = re.sub(r"[^A-Za-z0-9]+", "-", script.stem).strip("-").removeprefix("patch-")
            patch_id = f"{self.request.id}-{stem}" if given.is_dir() else self.request.id
            try:
                drafts += self._script(script, patch_id, runner.effect_of(script, read_file(script)))
            except PatchkitError as error:
                failures.append(type(error)(f"{script}: {error}"))
        if failures:
            raise type(max(failures, key=lambda error: error.exit_status))("\n".join(map(str, failures)))
        if not drafts:
            raise Refused("\n".join([*self.notes, f"{given} holds no script that changes anything"]))
        if len({draft.patch.id for draft in drafts}) < len(drafts):
            raise PatchkitError("two scripts' names give the same id. Rename one")
        return drafts

    def _script(self, script: Path, patch_id: str, effect: ScriptEffect) -> list[Draft]:
        if effect.guard_tripped:
            self.notes.append(f"{script.name} finds that upstream has its fix, so it was not imported")
            return []
        if not effect.files:
            raise Refused("it changes no file. Move it out of the folder, or start its name with _")
        by_package: dict[str, dict[str, Any]] = {}
        for path, document in effect.files.items():
            owner = self.bases.owner_of(path.partition("/")[0]) if "/" in path else None
            if owner is None:
                raise Refused(f"it writes {path}, which is in no package. Put the file inside vllm/")
            by_package.setdefault(owner, {})[path] = document

        # A patch is for one package, so the script's main patch requires one for each of the others.
        drafts: list[Draft] = []
        for number, package in enumerate(sorted(by_package, key=lambda name: (name == VLLM, name)), 1):
            is_main = number == len(by_package)
            more: dict[str, Any] = {"requires": [draft.patch.id for draft in drafts] if is_main else []}
            for file, marker, is_first in effect.guards if is_main else ():
                if (
                    is_first
                    and len(effect.guards) == 1
                    and self.bases.owner_of(file.partition("/")[0]) == package
                ):
                    more["fixed-if"] = {"file": file, "find-text": marker}
                else:
                    self.notes.append(
                        f"{patch_id}: its check for `{marker}` was not carried over; see [fixed-if]"
                    )
            own_id = patch_id if is_main else f"{patch_id}-{package}"
            summary = effect.summary or f"Imported from {script.name}"
            drafts.append(self._add(package, own_id, summary, Change(by_package[package]), **more))
        return drafts


def _natural_order(script: Path) -> list[str]:
    """2_x.py before 10_y.py."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", script.name)]
