"""A scratch copy of a package that costs next to nothing: links to it, and files only where it differs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path, PurePosixPath


def lay_over(root: Path, changes: Mapping[str, bytes | None], copy: Path) -> None:
    """Fills `copy` with the top-level folders of `root` that `changes` touch. None deletes."""
    paths = [PurePosixPath(path) for path in changes]
    opened = {folder for path in paths for folder in path.parents[:-1]}
    left_out = set(paths)
    # Bytecode is kept for speed, but not that of a changed file: an unchecked `.pyc` would hide the change.
    opened |= {path.parent / "__pycache__" for path in paths if len(path.parts) > 1}
    stale = {(path.parent / "__pycache__", path.stem) for path in paths}

    for folder in sorted(opened):
        (copy / folder).mkdir(parents=True, exist_ok=True)
        for entry in (root / folder).glob("*"):
            path = folder / entry.name
            if path not in opened and path not in left_out and (folder, path.name.split(".")[0]) not in stale:
                (copy / path).symlink_to(entry)
    for name, data in changes.items():
        if data is not None:
            (copy / name).write_bytes(data)
    # A wheel's extension modules look for their bundled libraries beside the package.
    for libraries in root.glob("*.libs"):
        if not (copy / libraries.name).exists():
            (copy / libraries.name).symlink_to(libraries)
