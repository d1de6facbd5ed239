"""Virtual environments that real pip and real uv install into, with no network."""

import os
import re
import subprocess
import sys
import venv
import zipfile

from uv import find_uv_bin

from tests.install.forked import forked
from tests.support.cli import write_files
from tests.support.tiny import tiny_wheel

INSTALLERS = ["pip", "uv-copy", "uv-hardlink", "uv-symlink"]

_PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
_BACKEND = """
import os, shutil

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    return os.path.basename(shutil.copy({wheel!r}, wheel_directory))

build_wheel = build_editable
"""
_FINDER = """
import sys
from importlib.machinery import PathFinder

class Finder:
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [{source!r}]) if name == {name!r} else None

sys.meta_path.append(Finder)
"""


class Environment:
    def __init__(self, folder, installer="uv-copy"):
        venv.create(folder, symlinks=True)
        self.folder, self.installer = folder, installer
        self.python = folder / "bin/python"
        [self.site] = folder.glob("lib/python*/site-packages")
        self.cache = folder.parent / "uv-cache"

    def _pip(self, command, *arguments):
        if self.installer == "pip":
            tool = [sys.executable, "-m", "pip", "--isolated", "--python", self.python, command]
        else:
            tool = [
                find_uv_bin(),
                "--no-config",
                "--cache-dir",
                self.cache,
                "pip",
                command,
                "-p",
                self.python,
            ]
        done = subprocess.run([*tool, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def install(self, *arguments):
        mode = self.installer.partition("-")[2]
        own = ["--link-mode", mode] if mode else ["--disable-pip-version-check"]
        self._pip("install", "--no-index", "--no-deps", *own, *arguments)

    def uninstall(self, *names):
        self._pip("uninstall", *(["-y"] if self.installer == "pip" else []), *names)

    def install_editable(self, source, version="0.29.0", name="vllm", *, by_finder=False):
        """Both of the ways that setuptools has: the folder on `sys.path`, or an import hook."""
        files = {f"editable_{name}.pth": f"{source}\n"}
        if by_finder:
            files = {
                f"editable_{name}.pth": f"import find_{name}\n",
                f"find_{name}.py": _FINDER.format(source=str(source), name=name),
            }
        wheel = tiny_wheel(self.folder.parent / "editable-wheels", files, version, name)
        _drop_the_package_from(wheel, name)
        write_files(source, {"pyproject.toml": _PROJECT, "backend.py": _BACKEND.format(wheel=str(wheel))})
        self.install("--force-reinstall", "--no-build-isolation", "-e", source)

    def evaluate(self, module, expression, *flags):
        """In a fresh interpreter that writes bytecode, as a server's would."""
        code = f"import {module} as m; print({expression})"
        env = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
        command = [self.python, *flags, "-c", code]
        return subprocess.check_output(command, text=True, cwd=self.folder, env=env).strip()

    def patchkit(self, command, *options, **keys):
        return forked(command, "--python", self.python, "--json", *options, **keys)


def _drop_the_package_from(wheel, name):
    with zipfile.ZipFile(wheel) as archive:
        members = {each: archive.read(each) for each in archive.namelist() if each != f"{name}/__init__.py"}
    with zipfile.ZipFile(wheel, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, re.sub(rf"{name}/__init__.py,.*\n".encode(), b"", data))
