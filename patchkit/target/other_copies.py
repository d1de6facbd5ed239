"""Warnings about a second vLLM, since patching the wrong copy looks just like success."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path


def other_copies(root: Path, search_path: Sequence[Path], *, named: bool) -> list[str]:
    """`search_path` is the interpreter's, and empty for `--root`. `named`: the user chose the target."""
    warnings: dict[Path, str] = {}
    for folder, effect in _places(root, search_path, named):
        if os.path.isfile(folder / "vllm/__init__.py") and folder.resolve() != root.resolve():
            warnings.setdefault(folder.resolve(), f"a second vLLM in {folder} {effect}, and is left as it is")
    return list(warnings.values())


def _places(root: Path, search_path: Sequence[Path], named: bool) -> Iterator[tuple[Path, str]]:
    yield Path.cwd(), "shadows this one for Python started in that folder"
    yield from ((folder, "is shadowed by this one") for folder in search_path)
    if not search_path:
        for entry in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
            yield Path(entry), "is on PYTHONPATH, so it may shadow this one"
        if root.name in (twins := ("site-packages", "dist-packages")):
            yield from ((root.with_name(twin), "may shadow this one or be shadowed") for twin in twins)
    if not named and (active := os.environ.get("VIRTUAL_ENV")):
        for folder in Path(active).glob("lib/python*/site-packages"):
            yield folder, "shadows this one in the active environment (choose it with --python)"
