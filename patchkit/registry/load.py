"""Read registries: folders with one `<id>/patch.toml` for each patch."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from patchkit import limits
from patchkit.errors import PatchkitError
from patchkit.registry.patch import Patch
from patchkit.registry.schema import check_id, patch_from_table

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

BUILTIN = "builtin"
PATCH_FILE = "patch.toml"


class Registry(NamedTuple):
    patches: dict[str, Patch]
    notes: list[str]


def builtin_folder() -> Path:
    """Inside the package in a wheel; beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / BUILTIN if (package / BUILTIN).is_dir() else package.parent / "patches"


def is_builtin(patch: Patch) -> bool:
    return patch.folder is not None and patch.folder.parent == builtin_folder()


def load_registry(names: Sequence[str]) -> Registry:
    """`names` are the values of `--patches`. For an id in two registries, the later wins."""
    registry = Registry({}, [])
    problems: list[str] = []
    for name in dict.fromkeys(names or [BUILTIN]):
        for folder in _patch_folders(builtin_folder() if name == BUILTIN else Path(name), problems):
            try:
                patch = load_patch(folder)
            except PatchkitError as error:
                problems.append(str(error))
                continue
            if earlier := registry.patches.get(patch.id):
                loser = "the built-in one" if is_builtin(earlier) else f"the one in {earlier.folder}"
                registry.notes.append(f"{patch.id} from {name} overrides {loser}")
            registry.patches[patch.id] = patch
    if problems:
        raise PatchkitError("\n".join(problems))
    if names and BUILTIN not in names:
        registry.notes.append("the built-in registry is left out; add --patches builtin to include it")
    return registry


def _patch_folders(registry: Path, problems: list[str]) -> list[Path]:
    if not registry.is_dir():
        problems.append(f"{registry} is not a folder. Give --patches a folder that holds <id>/{PATCH_FILE}")
        return []
    if (registry / PATCH_FILE).exists():
        return [registry.resolve() if registry.name in ("", "..") else registry]
    folders = []
    for entry in sorted(registry.iterdir()):
        if entry.name.startswith((".", "_")):
            continue
        # Whatever looks like a patch but would not be loaded is an error, never a silent skip.
        if (entry / PATCH_FILE).exists():
            folders.append(entry)
        elif entry.is_dir() and (stray := next(entry.rglob("*.[tT][oO][mM][lL]*"), None)):
            problems.append(f"{stray} would not be loaded. A patch is {registry}/<id>/{PATCH_FILE}")
        elif entry.suffix in (".diff", ".patch"):
            problems.append(f"{entry} would not be loaded. Turn it into a patch with `patchkit import`")
        elif entry.suffix == ".toml" and entry.name not in ("pyproject.toml", "ruff.toml"):
            problems.append(f"{entry} would not be loaded. Move it to {registry / entry.stem / PATCH_FILE}")
    return folders


def read_patch_text(file: Path) -> str:
    if file.stat().st_size > limits.PATCH_BYTES:
        raise PatchkitError(f"{file} is larger than {limits.PATCH_BYTES >> 20} MiB. Split the patch")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise PatchkitError(f"{file} is not UTF-8 (byte {error.start}). Save it as UTF-8") from error


def parse_table(text: str, origin: str) -> dict[str, Any]:
    try:
        table: dict[str, Any] = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "Code is safest between ''' and '''"
        raise PatchkitError(f"{origin} is not valid TOML: {error}. {hint}") from error
    return table


def load_patch(folder: Path) -> Patch:
    check_id(folder.name)
    file = folder / PATCH_FILE
    return patch_from_table(folder.name, parse_table(read_patch_text(file), str(file)), str(file), folder)
