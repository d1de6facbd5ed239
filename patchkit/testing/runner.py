"""Start one pytest process, in a scratch folder, on copies of the patches' folders."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from patchkit.errors import PatchkitError
from patchkit.testing.results import Results, results_of

_PLUGIN = "patchkit_pytest_plugin"
_BAD_USAGE = 4
_CONFIGURATION = """\
[pytest]
addopts = --import-mode=importlib --continue-on-collection-errors -p no:cacheprovider
python_files = test_*.py
markers = gpu: needs a CUDA or ROCm device
pythonpath = {folders}
"""
_ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONOPTIMIZE": "",  # It would drop the assertions in helper modules.
}


class Subject(NamedTuple):
    """What the tests run against."""

    python: str
    first_on_path: Sequence[Path]
    packages: Mapping[str, Path]  # By import name: the folder that each must come from.
    environment: Mapping[str, str] = {}


def has_tests(folder: Path) -> bool:
    return any(folder.rglob("test_*.py"))


def run_pytest(
    subject: Subject,
    folders: Mapping[str, Path],
    arguments: Sequence[str] = (),
    *,
    prove_with: Sequence[str] | None = None,
) -> Results:
    """`folders` are by patch id. `prove_with` names tests to run quietly, until one fails in its body."""
    _check_helper_names(folders)
    with tempfile.TemporaryDirectory(prefix="patchkit-test-") as name:
        scratch = Path(name)
        plugins, tests = scratch / "plugins", scratch / "tests"
        for patch_id, folder in folders.items():
            shutil.copytree(folder, tests / patch_id, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        (tests / "pytest.ini").write_text(_CONFIGURATION.format(folders=" ".join(folders)))
        plugins.mkdir()
        shutil.copyfile(Path(__file__).with_name("plugin.py"), plugins / f"{_PLUGIN}.py")
        orders = {"packages": subject.packages, "prove_with": prove_with}
        (plugins / "orders.json").write_text(json.dumps(orders, default=str))
        (log := plugins / "events.jsonl").touch()

        quiet = () if prove_with is None else ("-qq", "--no-summary")
        done = subprocess.run(
            [subject.python, "-m", "pytest", "-p", _PLUGIN, *quiet, *arguments],
            cwd=tests,  # Not the user's folder, where a `vllm/` would shadow the target.
            env=_environment(subject, plugins, scratch),
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr.fileno(),
        )
        events = [json.loads(line) for line in log.read_text().split("\n")[:-1]]

    if wrong := next((event for event in events if event["event"] == "wrong copy"), None):
        raise PatchkitError(
            f"the tests import {wrong['name']} from {wrong['found']}, not from {wrong['expected']}. "
            "Remove what puts that copy first (a .pth file, or a test that changes sys.path)"
        )
    if done.returncode == _BAD_USAGE and not any(event["event"] == "started" for event in events):
        raise PatchkitError("pytest refused its arguments or a conftest.py. Its own message is above")
    return results_of(events, done.returncode)


def _environment(subject: Subject, plugins: Path, scratch: Path) -> dict[str, str]:
    inherited = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    path = [*map(str, subject.first_on_path), *map(os.path.abspath, inherited), str(plugins)]
    return {
        **os.environ,
        **_ENVIRONMENT,
        **subject.environment,
        # In the environment, so that the processes that vLLM starts see the same code.
        "PYTHONPATH": os.pathsep.join(path),
        # What vLLM compiled or inspected earlier may have been another state of the code.
        "VLLM_CACHE_ROOT": str(scratch / "vllm-cache"),
    }


def _check_helper_names(folders: Mapping[str, Path]) -> None:
    """The patches share a process, in which the first module of a name would stand in for the second."""
    seen: dict[str, Path] = {}
    for folder in folders.values():
        for file in sorted(folder.glob("*.py")):
            if file.name.startswith(("test_", "conftest.", "__init__.")):
                continue
            first = seen.setdefault(file.name, file)
            if first.read_bytes() != file.read_bytes():
                raise PatchkitError(f"{first} and {file} would be one module in a test run. Rename one")
