"""Carry a diff out on its base, in memory. Hunks may sit at other line numbers, but there is no fuzz."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from patchkit.author.draft import Change
from patchkit.author.imports.diff_file import FileDiff, Hunk
from patchkit.errors import PatchkitError, Refused
from patchkit.plan.snapshot import Snapshot
from patchkit.registry.schema import path_problem
from patchkit.rewrite.document import Document
from patchkit.rewrite.lexing import with_newlines

_COMPILED = re.compile(r"^(csrc|cmake|rust)/|^CMakeLists\.txt$|\.(cu|cuh|hip|c|cc|cpp|h|hpp|rs|pyx)$")
_NEVER_INSTALLED = ("tests/", "test/", "docs/", "examples/", "benchmarks/", "tools/", ".")


class Sorted(NamedTuple):
    inside: list[FileDiff]
    left_out: list[str]


def sort_files(diffs: Sequence[FileDiff], top: str, leave_out: Sequence[str]) -> Sorted:
    """Which files belong to the package whose folder is `top`."""
    result, refusals = Sorted([], []), []
    for diff in diffs:
        paths = [path for path in (diff.old_path, diff.new_path) if path]
        inside = [path.startswith(f"{top}/") for path in paths]
        if any(f"{path}/".startswith(f"{prefix.rstrip('/')}/") for prefix in leave_out for path in paths):
            result.left_out.append(f"{diff.path} (as asked)")
        elif any(inside):
            if problem := next(filter(None, map(path_problem, paths)), None):
                raise PatchkitError(f"the diff's file `{diff.path}` {problem}")
            if diff.is_binary or not all(inside):
                what = "is a binary file or a link" if diff.is_binary else "moves into or out of the package"
                refusals.append(f"{diff.path} {what}, which a patch cannot express")
            result.inside.append(diff)
        elif _COMPILED.search(diff.path) and not diff.path.startswith(_NEVER_INSTALLED):
            refusals.append(f"{diff.path} is compiled into the wheel, so a source patch cannot change it")
        else:
            result.left_out.append(diff.path)
    if refusals:
        advice = "half a fix is a wrong patch. If the rest stands alone, name each with --leave-out"
        raise Refused("\n".join([*refusals, advice]))
    return result


def change_from_diff(diffs: Sequence[FileDiff], base: Snapshot) -> Change:
    """A series of commits may change one file several times."""
    state, failures = base, []
    origins: dict[str, str] = {}
    for diff in diffs:
        old = state.document(diff.old_path or diff.path)
        # `diff -N` names a new file on both sides.
        creates = diff.old_path is None or (old is None and [hunk.old for hunk in diff.hunks] == [[]])
        if creates != (old is None):
            failures.append(
                f"{diff.old_path or diff.path} {'exists already' if creates else 'does not exist'}"
            )
            continue
        text = _patched(with_newlines(old.text) if old else "", diff, failures)
        changes = {diff.path: Document(text, old.encoding if old else "utf-8") if diff.new_path else None}
        if diff.old_path and diff.old_path != diff.path and not diff.is_copy:
            changes[diff.old_path] = None
            origins[diff.path] = origins.pop(diff.old_path, diff.old_path)
        state = state.with_changes(changes)
    if failures:
        raise Refused("\n".join(failures))
    files = state.changes_since(base)
    renames = [(old, new) for new, old in origins.items() if base.document(old) and not base.document(new)]
    return Change(files, [(old, new) for old, new in renames if files[new] and not files[old]])


def _patched(text: str, diff: FileDiff, failures: list[str]) -> str:
    lines = re.findall(r".*\n|.+", text)
    # Mail and editors strip white space from line ends.
    bare = [line.rstrip() for line in lines]
    starts = defaultdict(list)
    for number, line in enumerate(bare):
        starts[line].append(number)

    def places(wanted: list[str], floor: int) -> list[int]:
        wanted = [line.rstrip() for line in wanted]
        rarest = min(range(len(wanted)), key=lambda index: len(starts[wanted[index]]))
        found = (at - rarest for at in starts[wanted[rarest]])
        return [at for at in found if at >= floor and bare[at : at + len(wanted)] == wanted]

    result: list[str] = []
    copied = shift = 0
    for hunk in diff.hunks:
        where = f"{diff.path}: the hunk at line {hunk.line} of the diff"
        if not hunk.old and lines:
            failures.append(
                f"{where} has no context, so nothing shows where it belongs. Make the diff without -U0"
            )
            continue
        found = _choose(places(hunk.old, copied), hunk, shift, bare) if hunk.old else [0]
        if len(found) != 1:
            is_there = not found and hunk.new and places(hunk.new, copied)
            absent = next((line.strip() for line in hunk.old if not starts[line.rstrip()]), "")
            problem = f"fits {len(found)} places" if found else "does not fit"
            problem += f": the file has no line {absent[:100]!r}" * bool(absent)
            failures.append(f"{where} {'is applied already' if is_there else problem}")
            continue
        result += lines[copied : found[0]] + hunk.new
        copied, shift = found[0] + len(hunk.old), found[0] - hunk.position
    return "".join(result + lines[copied:])


def _choose(places: list[int], hunk: Hunk, shift: int, lines: list[str]) -> list[int]:
    """Among equal places, trust the line number or the heading of the @@ line, never mere nearness."""

    def is_under_heading(at: int) -> bool:
        above = (line for line in reversed(lines[:at]) if line[:1].isalpha() or line[:1] == "_")
        return next(above, "").startswith(hunk.heading)

    if len(places) > 1 and hunk.heading:
        places = [at for at in places if is_under_heading(at)] or places
    return [at for at in places if at == hunk.position + shift] or places
