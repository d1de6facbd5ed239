"""From `--root`, `--python` or neither to the vLLM that would really be imported."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from patchkit.errors import NoTarget, PatchkitError
from patchkit.registry.patch import VLLM
from patchkit.target import probe
from patchkit.target.other_copies import other_copies
from patchkit.target.package import (
    STATE_IN_DIST_INFO,
    Package,
    dist_infos,
    editable_source,
    name_of,
    owns,
    package_at,
)

_PROBE_SECONDS = 60


class Target(NamedTuple):
    vllm: Package
    search_path: list[Path]
    python: str | None  # None for `--root`.
    warnings: list[str]

    def package(self, name: str) -> Package | None:
        if name == VLLM:
            return self.vllm
        import_name = name.replace("-", "_")
        folder = ask(self.python, [import_name])["packages"].get(import_name) if self.python else None
        roots = [Path(folder).parent] if folder else self.search_path
        return next(filter(None, (package_at(name, root, self.search_path) for root in roots)), None)

    def patched_distributions(self) -> list[Path]:
        """Every `.dist-info` that patchkit has left its state in, but for vLLM's under any name."""
        patched = (info for info in self._dist_infos() if os.path.isdir(info / STATE_IN_DIST_INFO))
        return [info for info in patched if name_of(info) != VLLM and not owns(info, VLLM)]

    def editable_packages(self) -> list[str]:
        return [name_of(info) for info in self._dist_infos() if editable_source(info)]

    def _dist_infos(self) -> Iterator[Path]:
        return (info for folder in self.search_path for info in dist_infos(folder))


def locate(root: str | None, python: str | None) -> Target:
    if root is not None:
        return _at_root(Path(os.path.abspath(root)))
    tried: list[str] = []
    for interpreter in [_executable(python)] if python else default_interpreters():
        if interpreter in tried:
            continue
        answer = ask(interpreter, [VLLM])
        search_path = [Path(entry) for entry in dict.fromkeys(answer["path"])]
        folder = answer["packages"].get(VLLM)
        if folder and (vllm := package_at(VLLM, Path(folder).parent, search_path)):
            return Target(
                vllm, search_path, interpreter, other_copies(vllm.root, search_path, named=bool(python))
            )
        tried.append(interpreter)
    raise NoTarget(
        f"vLLM is not installed for {' or '.join(tried)}. "
        "Name the target with --python EXE or --root DIR, or check a release with `verify --vllm VERSION`"
    )


def _at_root(root: Path) -> Target:
    vllm = package_at(VLLM, root, []) if (root / "vllm/__init__.py").is_file() else None
    if vllm is None:
        hint = f" Did you mean --root {root.parent}?" if root.name == VLLM and root.is_dir() else ""
        raise PatchkitError(f"{root} holds no vllm/ package. --root is a site-packages or a checkout.{hint}")
    return Target(vllm, [root], None, other_copies(root, [], named=True))


def _executable(python: str) -> str:
    found = shutil.which(python)
    if found is None:
        raise PatchkitError(f"--python: cannot run `{python}`. Give the path of a Python interpreter")
    return os.path.abspath(found)


def default_interpreters() -> Iterator[str]:
    yield sys.executable
    active = os.environ.get("VIRTUAL_ENV")
    yield from filter(None, (active and shutil.which(f"{active}/bin/python"), shutil.which("python3")))


def ask(python: str, names: list[str]) -> dict[str, Any]:
    if python == sys.executable:
        return probe.probe(names)
    import subprocess

    command = [python, "-B", probe.__file__, *names]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=_PROBE_SECONDS, input=b"")
        # Its start-up and exit hooks may print too.
        answer: dict[str, Any] = json.loads(done.stdout.split(probe.MARK.encode())[1])
    except (subprocess.SubprocessError, OSError, ValueError, IndexError) as error:
        raise PatchkitError(
            f"{python} did not answer as Python 3 does. Check it, or use --root DIR"
        ) from error
    return answer
