"""How `new`, `import` and `port` write to a registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from patchkit import limits
from patchkit.author.draft import Draft
from patchkit.commands.request import Request
from patchkit.errors import PatchkitError, Refused
from patchkit.install.journal import transaction
from patchkit.registry.load import BUILTIN, PATCH_FILE, load_registry
from patchkit.registry.patch import Patch
from patchkit.registry.schema import check_id
from patchkit.report.model import Report, Table, TargetReport, count_of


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
