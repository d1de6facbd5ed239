"""Says where an interpreter would import from. Also runs as a script in the target's Python, of any age."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from typing import Any

MARK = "\n--patchkit--\n"


def probe(names: list[str]) -> dict[str, Any]:
    # The script's or the current folder heads the path only for this process, not for the user's server.
    saved = list(sys.path)
    if not getattr(sys.flags, "safe_path", False) and not sys.flags.isolated:
        del sys.path[0]
    try:
        specs = {name: importlib.util.find_spec(name) for name in names}
        folders = {
            name: os.path.dirname(os.path.abspath(spec.origin))
            for name, spec in specs.items()
            if spec and spec.origin and spec.submodule_search_locations
        }
        return {"path": [os.path.abspath(entry) for entry in sys.path], "packages": folders}
    finally:
        sys.path[:] = saved


if __name__ == "__main__":
    print(MARK + json.dumps(probe(sys.argv[1:])) + MARK)
