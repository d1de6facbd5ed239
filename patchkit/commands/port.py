"""`patchkit port`: carry patches to another release, through each release on the way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from packaging.version import Version

from patchkit.author.draft import patch_of
from patchkit.author.port.step import Ported, Release, port_step
from patchkit.commands.request import Request
from patchkit.commands.shared.bases import Bases, open_bases
from patchkit.commands.shared.releases import one_release, other_packages
from patchkit.commands.shared.saving import existing_patches, own_registry, write_files
from patchkit.errors import PatchkitError, Refused
from patchkit.plan.snapshot import Snapshot
from patchkit.plan.verdict import State
from patchkit.registry.load import BUILTIN, PATCH_FILE, is_builtin, load_registry, read_patch_text
from patchkit.registry.patch import VLLM, Patch
from patchkit.registry.selection import check_known, in_order, with_requirements
from patchkit.registry.versions import covered, is_fixed, is_newer, meaningful
from patchkit.report.model import Report, Table, count_of
from patchkit.report.unified import unified_diff
from patchkit.rewrite.lexing import newline_at, with_newlines
from patchkit.source.releases import list_versions

_MOST_BASES = 6
_TEST_IT = "run `patchkit test --prove` on that release: a patch can fit, and yet be needless or not enough"


def run(request: Request) -> Report:
    if bool(request.id) == request.all:
        raise PatchkitError("give the id of the patch to port, or --all")
    given = existing_patches(request) if request.patches else load_registry([]).patches
    known = {**load_registry([BUILTIN]).patches, **given}
    check_known([request.id] * bool(request.id), known, "port")
    chosen = with_requirements([request.id] if request.id else given, known)

    with ExitStack() as stack:
        here = None
        if not request.to or request.root or request.python or request.vllm:
            here = stack.enter_context(open_bases(request))
        there = here
        if there is None or request.to:
            sources = {**other_packages(request), VLLM: one_release(request, [request.to], "--to")}
            there = Bases(sources, None, request.assume_version)
        porter = _Porter(request, known, there, here if request.to else None)
        for patch in in_order(known[each] for each in chosen):
            porter.port(patch)

    is_ok = not porter.failures
    if is_ok and not request.dry_run:
        write_files(porter.files)
    changed = count_of(sum(file.name == PATCH_FILE for file in porter.files), "patch")
    summary = "nothing was changed" if not is_ok else f"{changed} {'would be ' * request.dry_run}changed"
    table = Table(["patch", "result"], porter.rows)
    return Report(
        [there.report()],
        porter.notes,
        porter.failures,
        summary,
        is_ok,
        advice=[_TEST_IT] if is_ok and porter.files else [],
        table=table,
        preview=porter.diff,
        lines=porter.details,
    )


class _Porter:
    def __init__(self, request: Request, known: dict[str, Patch], there: Bases, here: Bases | None) -> None:
        self.request, self.known, self.there, self.here = request, known, there, here
        self.files: dict[Path, bytes] = {}
        self.rows: list[list[str]] = []
        self.notes: list[str] = []
        self.failures: list[str] = []
        self.details: list[str] = []
        self.diff = b""
        self._release, self._of, self._published = (
            cache(self._fetch),
            cache(self._release_in),
            cache(self._list),
        )

    def _fetch(self, package: str, spec: str) -> Release:
        source = one_release(self.request, [spec], "--from", package)
        return Release(meaningful(source.version) or Version("0"), Snapshot(source))

    def _release_in(self, package: str, is_destination: bool) -> Release | None:
        bases = self.there if is_destination else self.here
        source = bases.source(package) if bases else None
        return Release(bases.version(package), Snapshot(source)) if bases and source else None

    def _list(self, package: str) -> list[Version]:
        return [
            *map(
                Version,
                list_versions(
                    package=package, index_url=self.request.index_url, offline=self.request.offline
                ),
            )
        ]

    def port(self, patch: Patch) -> None:
        assert patch.folder is not None
        destination = self._of(patch.package, True)
        if destination is None:
            self.rows.append([patch.id, f"not ported: {patch.package} is not at hand"])
            self.failures.append(f"{patch.id} is for {patch.package}. Add --package {patch.package}==VERSION")
            return
        first = text = read_patch_text(patch.folder / PATCH_FILE)
        outcomes = []
        try:
            for release in self._way(patch, destination):
                ported = self._step(text, patch, release, is_last=release is destination)
                if ported and (ported.text != text or release is destination):
                    outcomes.append(f"{release.version}: {ported.outcome}")
                    self.notes += [f"{patch.id}: {note}" for note in ported.notes]
                    text = ported.text
                    patch = self.known[patch.id] = patch_of(patch.id, text)._replace(folder=patch.folder)
                if ported and ported.is_upstream:
                    break
        except Refused as refusal:
            headline, *details = str(refusal).split("\n")
            self.rows.append([patch.id, f"cannot be ported: {headline}"])
            self.failures.append(
                f"{patch.id} cannot be ported to {destination.version}. Write its edits by hand or, "
                "if the release has a fix of its own, set `fixed-in`"
            )
            self.details += ["", f"{patch.id}:", *details, ""] if details else []
            return
        told = [each for each in outcomes[:-1] if "anchors hold" not in each] + outcomes[-1:]
        self.rows.append([patch.id, "; ".join(told)])
        if text != first:
            self._save(patch, first, text)

    def _step(self, text: str, patch: Patch, release: Release, *, is_last: bool) -> Ported | None:
        link_check = not self.request.skip_link_check
        try:
            return port_step(
                text, patch, self.known, release, lambda: self._base(patch, release), link_check=link_check
            )
        except Refused:
            if is_last:
                raise
            self.notes.append(f"{patch.id} does not hold on {release.version}, which lies on the way")
            return None

    def _way(self, patch: Patch, destination: Release) -> Iterator[Release]:
        """A wider range claims the releases in between as well, so each is ported to in turn."""
        version, versions = destination.version, patch.versions
        near = [Version(f"{version.major}.{max(version.minor + step, 0)}.0") for step in (-1, 0, 1)]
        if not any(covered(versions, each) for each in (version, *near)) and not is_fixed(
            patch.fixed_in, version
        ):
            upwards = is_newer(versions, version)
            try:
                published = self._published(patch.package)
            except PatchkitError:
                published = []
                self.notes.append(
                    f"{patch.id}: the index is out of reach, so the releases on the way are unchecked"
                )
            between = [
                each
                for each in published
                if not covered(versions, each)
                and is_newer(versions, each) == upwards
                and (each < version) == upwards
            ]
            yield from (
                self._release(patch.package, str(each))
                for each in sorted(between, reverse=not upwards)
                if each != version
            )
        yield destination

    def _base(self, patch: Patch, release: Release) -> Release:
        """The nearest release on which the patch holds."""
        for base in self._bases(patch, release):
            if (
                base.version != release.version
                and base.verdict(patch, self.known, link_check=False).state is State.READY
            ):
                return base
        raise Refused("no release was found on which it holds. Name one, or its wheel, with --from")

    def _bases(self, patch: Patch, release: Release) -> Iterator[Release]:
        if self.request.base and patch.package == VLLM:
            yield self._release(VLLM, self.request.base)
        if here := self._of(patch.package, False):
            yield here
        inside = [each for each in self._published(patch.package) if covered(patch.versions, each)]
        earlier = sorted((each for each in inside if each < release.version), reverse=True)
        for version in [*earlier[:_MOST_BASES], *(each for each in inside if each > release.version)][
            : 2 * _MOST_BASES
        ]:
            yield self._release(patch.package, str(version))

    def _save(self, patch: Patch, old: str, new: str) -> None:
        assert patch.folder is not None
        folder = patch.folder
        if is_builtin(patch) and folder.parent.resolve() not in (
            Path(each).resolve() for each in self.request.patches
        ):
            folder = own_registry(self.request) / patch.id
            sources = (
                file for file in patch.folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts
            )
            self.files.update(
                {folder / file.relative_to(patch.folder): file.read_bytes() for file in sources}
            )
            self.notes.append(
                f"{patch.id} is built in, so it is copied to {folder}; name that registry after `builtin`"
            )
        newline = newline_at((patch.folder / PATCH_FILE).read_bytes().decode(), 0)
        self.files[folder / PATCH_FILE] = with_newlines(new, newline).encode()
        self.diff += unified_diff(f"{patch.id}/{PATCH_FILE}", old.encode(), new.encode())
