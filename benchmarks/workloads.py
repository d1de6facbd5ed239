"""Patch sets over real vLLM files, each written both as patches and as anchor scripts."""

import ast
import difflib
import os
import random
import textwrap
from typing import NamedTuple

from benchmarks.survival_cases import functions
from tests.support.cli import write_files, write_patch

PATCHLIB = """\
import ast

def apply(path, anchor, new, sentinel, label):
    text = path.read_text()
    if sentinel in text:
        return
    assert text.count(anchor) == 1, label
    text = text.replace(anchor, new)
    ast.parse(text)
    path.write_text(text)
"""
SCRIPT = """\
import sysconfig
from pathlib import Path
from _patchlib import apply

sysconfig.get_paths()
apply(Path({path!r}), {anchor!r}, {new!r}, {marker!r}, "label")
"""


class Workload(NamedTuple):
    file: str
    function: str
    lines: str  # The anchor: one whole assignment of a call's result, as the file has it.
    action: str
    code: str


def _edits_of(root, file, count, rng):
    """Two in three insert, as in real patch sets; the rest replace."""
    text = (root / file).read_text(encoding="utf-8")
    lines, edits = text.splitlines(keepends=True), []
    named = list(functions(text).items())
    for name, function in rng.sample(named, len(named)):
        dumps = [ast.dump(node) for node in ast.walk(function) if isinstance(node, ast.Assign)]
        for node in function.body:
            anchor = "".join(lines[node.lineno - 1 : node.end_lineno])
            is_call = isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
            if (
                is_call
                and dumps.count(ast.dump(node)) == 1
                and text.count(anchor) == 1
                and '"""' not in anchor
            ):
                target, marker = ast.unparse(node.targets[0]), f"# patch {file} {len(edits)}."
                check = f"{marker}\nif {target} is None:\n    import warnings\n\n    warnings.warn('unset')\n"
                if rng.random() < 2 / 3:
                    edits.append(Workload(file, name, anchor, "insert-after", check))
                else:
                    code = f"{marker}\n{target} = {ast.unparse(node.value)} or None\n"
                    edits.append(Workload(file, name, anchor, "replace", code))
                break
        if len(edits) == count:
            return edits
    return []


def edits_in(root, *, per_file, files=1, only=None):
    """Files are drawn in proportion to their size, since fixes go where the code is."""
    rng = random.Random(int(os.environ.get("PATCHKIT_BENCHMARK_SEED", 0)))
    paths = sorted(root.glob(only or "vllm/**/*.py"))
    edits = []
    for path in sorted(paths, key=lambda path: rng.expovariate(path.stat().st_size + 1)):
        edits += _edits_of(root, str(path.relative_to(root)), per_file, rng)
        if len(edits) == files * per_file:
            return edits
    raise AssertionError("too few places to edit")


def write_patches(registry, edits):
    for number, edit in enumerate(edits):
        table = {"file": edit.file, "in": edit.function, "find": edit.lines, edit.action: edit.code}
        write_patch(registry, f"p{number:04}", table)
    return registry


def write_scripts(folder, edits, site):
    files = {"_patchlib.py": PATCHLIB}
    for number, edit in enumerate(edits):
        code = textwrap.indent(edit.code, edit.lines[: len(edit.lines) - len(edit.lines.lstrip())])
        new = code if edit.action == "replace" else edit.lines + code
        marker = edit.code.partition("\n")[0]
        files[f"p{number:04}.py"] = SCRIPT.format(
            path=str(site / edit.file), anchor=edit.lines, new=new, marker=marker
        )
    return sorted(write_files(folder, files).glob("p*.py"))


def diff_of_lines(old, new, lines):
    """Real changes between two releases, file by file, until the diff is about that long."""
    paths = sorted(
        path.relative_to(old) for path in old.glob("vllm/**/*.py") if (new / path.relative_to(old)).exists()
    )
    diff = []
    for path in random.Random(0).sample(paths, len(paths)):
        sides = [(root / path).read_bytes().decode().splitlines(keepends=True) for root in (old, new)]
        more = list(difflib.unified_diff(*sides, f"a/{path}", f"b/{path}"))
        if len(more) <= lines * 1.1 - len(diff) and all(line.endswith("\n") for line in more):
            diff += more
        if len(diff) >= lines:
            break
    return "".join(diff)
