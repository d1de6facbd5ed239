"""The Dockerfile's steps that need root. Each leaves what it changed in /changes/STEP, for `COPY --from`.

Usage: bake.py apply APPLY_ARGS | bake.py add-tests APPLY_ARGS TEST_PACKAGES
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from patchkit.cli.parser import build_parser
from patchkit.errors import PatchkitError
from patchkit.target.locate import locate

PATCHKIT = Path("/opt/patchkit/bin/patchkit")
FINISH = Path("/opt/patchkit/finish-apply")
TESTING = Path("/opt/patchkit-test")
REGISTRY = TESTING / "registry"
COMMANDS = Path("/usr/local/bin")


def apply(apply_args: str) -> None:
    options, _ = _options(apply_args)
    target = locate(None, None)
    folders = {folder.resolve() for folder in (target.vllm.root, *target.search_path)}
    before = _stamps(folders)
    _run(PATCHKIT, "apply", *options)
    after = _stamps(folders)

    # COPY cannot delete. Python ignores an empty .pyc, so that stands in for a removed one, whoever owns it.
    gone = sorted(before.keys() - after.keys())
    bytecode = [file for file in gone if file.parent.name == "__pycache__"]
    for file in bytecode:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    _write_script(FINISH, _removal([file for file in gone if file not in bytecode]))
    launcher = COMMANDS / "patchkit"
    _write_script(launcher, f'exec {PATCHKIT} "$@"')
    changed = [file for file in after if after[file] != before.get(file)]
    _export([*changed, *bytecode, FINISH, launcher], Path("/changes/apply"))


def add_tests(apply_args: str, test_packages: str) -> None:
    packages = TESTING / "packages"
    pip = ["python3", "-m", "pip", "install", "--quiet", "--no-cache-dir", "--no-warn-conflicts"]
    os.environ["PIP_ROOT_USER_ACTION"] = "ignore"
    _run(*pip, "--target", packages, "pytest", *shlex.split(test_packages))
    # A .pth file appends to the path, so the tests see the same version of each package as the server does.
    ask = ["python3", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    link = Path(subprocess.check_output(ask, text=True).strip()).resolve() / "patchkit-test.pth"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.write_text(f"{packages}\n")

    launcher = COMMANDS / "patchkit-test"
    _write_script(launcher, f'exec {PATCHKIT} test {shlex.join(_options(apply_args)[1])} "$@"')
    _run("chmod", "-R", "a+rX", TESTING)
    files = [file for file in _stamps([TESTING]) if ".git" not in file.parts]
    _export([*files, link, launcher], Path("/changes/add-tests"))


def _options(apply_args: str) -> tuple[list[str], list[str]]:
    """The arguments for `apply`, and those of them that name registries."""
    given = shlex.split(apply_args)
    named = vars(build_parser().parse_args(["apply", *given])).get("patches", [])
    own = [str(REGISTRY)] if any(REGISTRY.glob("*")) else []
    if (REGISTRY / "patch.toml").exists():
        raise PatchkitError("the `registry` context is one patch's folder. Give the folder above it")
    if named and own and not any(Path(name).is_relative_to(REGISTRY) for name in named):
        raise PatchkitError(f"--patches leaves out the `registry` context. Add --patches {REGISTRY}")
    registries = [f"--patches={name}" for name in named or ["builtin", *own]]
    return given if named else [*given, *registries], registries


def _removal(files: Sequence[Path]) -> str:
    if not files:
        return ": no patch deletes a file"
    message = (
        "error: a patch deletes or renames a file, which the base's user may not do. "
        "Use `USER root` and `patchkit apply` in a Dockerfile of your own"
    )
    return f"rm -f {shlex.join(map(str, files))} || {{ echo {shlex.quote(message)} >&2; exit 1; }}"


def _stamps(folders: Iterable[Path]) -> dict[Path, int]:
    files = (Path(at, name) for folder in folders for at, _, names in os.walk(folder) for name in names)
    return {file: file.lstat().st_mtime_ns for file in files}


def _export(files: Iterable[Path], changes: Path) -> None:
    """With the owners and modes of the folders above them, which COPY would otherwise overwrite."""
    files = {file.parent.resolve() / file.name for file in files}
    for path in sorted({*files, *(folder for file in files for folder in file.parents)}):
        copy, status = changes / path.relative_to("/"), path.lstat()
        if path in files:
            shutil.copy2(path, copy, follow_symlinks=False)
        else:
            copy.mkdir(parents=True)
            shutil.copymode(path, copy)
        os.lchown(copy, status.st_uid, status.st_gid)


def _write_script(file: Path, line: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_text(f"#!/bin/sh\n{line}\n")
    file.chmod(0o755)


def _run(*command: str | Path) -> None:
    if status := subprocess.run(command).returncode:
        sys.exit(status)


if __name__ == "__main__":
    os.umask(0o022)
    try:
        if sys.argv[1] == "apply":
            apply(*sys.argv[2:])
        else:
            add_tests(*sys.argv[2:])
    except PatchkitError as error:
        sys.exit(f"error: {error}")
