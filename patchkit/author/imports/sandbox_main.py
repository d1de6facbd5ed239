"""Runs one anchor script against a scratch folder: `python sandbox_main.py SCRATCH SCRIPT RESULT`.

It stops a script's mistakes, such as a path to the real install. It is no defence against a hostile one.
"""

from __future__ import annotations

import json
import os
import re
import runpy
import site
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_WRITING_ARGUMENTS = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.truncate", "shutil.rmtree"), (0,)),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), (0, 1)),
}
_PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")


def _keep_writes_in(folder: Path) -> None:
    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _PROGRAMS:
            raise PermissionError("the script starts another program, which patchkit cannot follow")
        indexes = (
            (0,) if event == "open" and arguments[2] & _WRITE_FLAGS else _WRITING_ARGUMENTS.get(event, ())
        )
        for path in (arguments[index] for index in indexes if not isinstance(arguments[index], int)):
            if not Path(os.fsdecode(path)).resolve().is_relative_to(folder) and path != os.devnull:
                raise PermissionError(
                    f"the script writes to {path}. Have it find the install through sysconfig"
                )

    sys.addaudithook(check)


def main(scratch: Path, script: str, result: Path) -> None:
    def inside(path: Any) -> Path:
        return scratch / re.sub(r"^.*/(site|dist)-packages/", "", str(path))

    def read(path: Any) -> str | None:
        return inside(path).read_text(encoding="utf-8") if inside(path).is_file() else None

    def write(path: Any, text: str) -> None:
        inside(path).write_text(text, encoding="utf-8")

    library = runpy.run_path(str(Path(__file__).with_name("patchlib.py")))["Library"](read, write)
    sys.modules["_patchlib"] = module = types.ModuleType("_patchlib")
    vars(module).update({name: getattr(library, name) for name in ("apply", "apply_any", "skip_if_upstream")})
    paths = sysconfig.get_paths() | dict.fromkeys(("purelib", "platlib"), str(scratch))
    vars(sysconfig)["get_paths"] = lambda *arguments, **keywords: paths
    vars(site)["getsitepackages"] = lambda *arguments: [str(scratch)]
    sys.argv, sys.path[:1] = [script], [os.path.dirname(script), str(scratch)]
    _keep_writes_in(result.parent.resolve())
    try:
        runpy.run_path(script, run_name="__main__")
    finally:
        guards = [(str(path), marker, first) for path, marker, first in library.guards]
        result.write_text(json.dumps([library.labels, guards, library.guard_tripped]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
