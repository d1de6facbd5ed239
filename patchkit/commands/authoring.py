"""What `new`, `import` and `port` share: where their base comes from, and how they write to a registry."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from patchkit import limits
from patchkit.author.draft import Draft
from patchkit.commands.request import Request
from patchkit.commands.site import Site, open_site
from patchkit.errors import PatchkitError, Refused
from patchkit.install.journal import transaction
from patchkit.registry.load import BUILTIN, PATCH_FILE, load_registry
from patchkit.registry.patch import VLLM, Patch, package_name
from patchkit.registry.schema import check_id
from patchkit.registry.versions import meaningful, series_of
from patchkit.report.model import Report, Table, TargetReport, count_of
from patchkit.source import Source


class Bases(NamedTuple):
    """The original files to work against: the target's, or those of `--vllm` and `--package`."""

    sources: dict[str, Source]
    site: Site | None
    assumed_version: str

    def source(self, package: str) -> Source | None:
        if self.site:
            self.site.add_packages([package])
            return self.site.installs.get(package)
        return self.sources.get(package)

    def owner_of(self, top: str) -> str | None:
        """The package that installs this top-level folder."""
        if self.site:
            return package_name(top) if top.isidentifier() and self.source(package_name(top)) else None
        owners = (
            name
            for name, source in self.sources.items()
            if any(p.startswith(f"{top}/") for p in source.paths())
        )
        return VLLM if top == VLLM else next(owners, None)

    def version(self, package: str) -> Version:
        source = self.source(package)
        reported = (package == VLLM and self.assumed_version) or (source.version if source else "")
        version = meaningful(reported)
        if version is None and package == VLLM:
            raise Refused(
                f"the version `{reported}` names no release. Say which one it is with --assume-version"
            )
        return version or Version("0")

    def default_range(self, package: str) -> str:
        version = self.version(package)
        return series_of(version) if any(version.release) else ""

    def report(self) -> TargetReport:
        return self.site.report([]) if self.site else TargetReport(self.sources[VLLM].version, [])


@contextmanager
def open_bases(request: Request) -> Iterator[Bases]:
    if request.vllm:
        from patchkit.commands.releases import one_release, other_packages

        sources = {**other_packages(request), VLLM: one_release(request, request.vllm, "--vllm")}
        yield Bases(sources, None, request.assume_version)
    else:
        with open_site(request) as site:
            yield Bases({}, site, site.assume_version)


def own_registry(request: Request) -> Path:
    """The last `--patches` that is a folder. It need not exist yet."""
    folders = [name for name in request.patches if name != BUILTIN]
    if not folders:
        raise PatchkitError(
            "name the folder to write patches to with --patches DIR, such as --patches patches"
        )
    if Path(folders[-1], PATCH_FILE).exists():
        raise PatchkitError(f"{folders[-1]} is one patch's folder. Give --patches the folder above it")
    return Path(folders[-1])


def existing_patches(request: Request) -> dict[str, Patch]:
    names = [name for name in request.patches if name == BUILTIN or Path(name).exists()]
    return load_registry(names).patches if names else {}


def check_free(registry: Path, patch_id: str, request: Request) -> None:
    check_id(patch_id)
    if (registry / patch_id / PATCH_FILE).exists() and not request.force:
        raise PatchkitError(
            f"{registry / patch_id} exists already. Choose another id, or pass --force to replace it"
        )


def write_files(files: Mapping[Path, bytes]) -> None:
    """All of them, or none."""
    for file, data in files.items():
        if file.name == PATCH_FILE and len(data) > limits.PATCH_BYTES:
            raise Refused(f"{file} would be larger than {limits.PATCH_BYTES >> 20} MiB. Split the change")
    with transaction() as journal:
        for file, data in files.items():
            for folder in reversed(file.absolute().parents):
                journal.make_folder(folder)
            journal.write(file.resolve(), data)


def save_drafts(
    request: Request,
    drafts: Sequence[Draft],
    target: TargetReport,
    notes: Sequence[str],
    extra: Mapping[Path, bytes] = {},
) -> Report:
    registry = own_registry(request)
    for draft in drafts:
        check_free(registry, draft.patch.id, request)
    write_files({**{registry / d.patch.id / PATCH_FILE: d.text.encode() for d in drafts}, **extra})
    rows = [
        [
            patch.id,
            patch.versions or "any",
            f"{count_of(len(patch.edits), 'edit')} in {count_of(len(patch.files), 'file')}"
            + (f"; requires {', '.join(patch.requires)}" if patch.requires else ""),
        ]
        for patch in (draft.patch for draft in drafts)
    ]
    warnings = [
        f"{d.patch.id} is unresolved here, so `apply` will refuse it: {w}" for d in drafts for w in d.warnings
    ]
    written = [str(registry / draft.patch.id / PATCH_FILE) for draft in drafts]
    return Report(
        [target],
        [*notes, *warnings],
        summary=f"wrote {written[0] if len(written) == 1 else f'{len(written)} patches to {registry}'}",
        table=Table(["patch", "versions", "result"], rows),
        data={"written": written},
    )
