"""One installed package: where its files and its metadata are."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from patchkit.errors import PatchkitError
from patchkit.registry.patch import VLLM, package_name

STATE_IN_DIST_INFO = "patchkit"
UNKNOWN = "unknown"
_VERSION_IN_METADATA = re.compile(r"^Version: *(\S+)", re.MULTILINE)
_VERSION_IN_CODE = re.compile(r"""^__version__ *=.*?["']([^"']+)["']""", re.MULTILINE)


class Package(NamedTuple):
    name: str
    root: Path  # The folder that holds its top-level folders.
    version: str
    dist_info: Path | None  # None for a checkout or an editable install, whose RECORD does not own the files.

    @property
    def state(self) -> Path:
        """Where its receipt and originals live."""
        if self.dist_info:
            return self.dist_info / STATE_IN_DIST_INFO
        return self.root / (".patchkit" if self.name == VLLM else f".patchkit-{self.name}")

    @property
    def stamp(self) -> str:
        """The version for its receipt. A checkout has the same one through `--root` and `--python`."""
        in_code = UNKNOWN if self.dist_info else _version([], self.root / self.import_name)
        return self.version if in_code == UNKNOWN else in_code

    @property
    def import_name(self) -> str:
        return self.name.replace("-", "_")


def name_of(dist_info: Path) -> str:
    return package_name(dist_info.name.removesuffix(".dist-info").rpartition("-")[0])


def dist_infos(folder: Path) -> list[Path]:
    try:
        return [folder / entry for entry in sorted(os.listdir(folder)) if entry.endswith(".dist-info")]
    except OSError:  # `sys.path` may name zip files and folders that are not there.
        return []


def text_of(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""


def owns(dist_info: Path, import_name: str) -> bool:
    return f"\n{import_name}/" in "\n" + text_of(dist_info / "RECORD")


def _keeps_accounts(dist_info: Path) -> bool:
    """A step that slims an image may have deleted RECORD after patchkit ran."""
    was_patched = (dist_info / "METADATA").is_file() and (dist_info / STATE_IN_DIST_INFO).is_dir()
    return was_patched or (dist_info / "RECORD").is_file()


def package_at(name: str, root: Path, search_path: Iterable[Path]) -> Package | None:
    """The package under `root`, by its distribution's name or else by the folder that it installs."""
    import_name = name.replace("-", "_")
    beside = dist_infos(root)
    owners = [info for info in beside if name_of(info) == name and _keeps_accounts(info)]
    if not (root / import_name).is_dir():
        owners = [info for info in owners if name != VLLM and not editable_source(info)]
        if not owners:
            return None
    elif not owners:
        owners = [info for info in beside if owns(info, import_name)]
    if len(owners) > 1:
        raise PatchkitError(
            f"{root} has metadata for more than one {name}: {', '.join(info.name for info in owners)}. "
            "Delete the one that is left over from an earlier install"
        )
    if owners and not editable_source(owners[0]):
        return Package(name, root, _version([owners[0] / "METADATA"], root / import_name), owners[0])
    named = [info for folder in (root, *search_path) for info in dist_infos(folder) if name_of(info) == name]
    metadata = [info / "METADATA" for info in named if info.parent == root or _points_at(info, root)]
    return Package(
        name, root, _version([*metadata, root / f"{import_name}.egg-info/PKG-INFO"], root / import_name), None
    )


def editable_source(dist_info: Path) -> Path | None:
    """The project's folder if this is an editable install, as PEP 610 records it."""
    try:
        origin = json.loads(text_of(dist_info / "direct_url.json") or "{}")
        return Path(unquote(urlsplit(origin["url"]).path)) if origin["dir_info"]["editable"] else None
    except (ValueError, LookupError, TypeError):
        return None


def _points_at(dist_info: Path, root: Path) -> bool:
    source = editable_source(dist_info)
    return source is not None and root.resolve().is_relative_to(source.resolve())


def _version(metadata: list[Path], folder: Path) -> str:
    places = [
        *((file, _VERSION_IN_METADATA) for file in metadata),
        (folder / "_version.py", _VERSION_IN_CODE),
    ]
    return next((found[1] for file, form in places if (found := form.search(text_of(file)))), UNKNOWN)
