"""The checks that a patched file must pass before it may be written."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Collection

from patchkit.check.modules import Modules
from patchkit.rewrite.document import PARSE_ERRORS, describe, is_python
from patchkit.rewrite.failure import Unwritable


def _compile_error(data: bytes | None, path: str) -> str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Not `ast.parse`, which accepts `f(a=1, a=2)` and a `return` outside a function.
            compile(data or b"", path, "exec", dont_inherit=True)
    except PARSE_ERRORS as error:
        return describe(error)
    return ""


def problems_in(before: Modules, after: Modules, changed: Collection[str], *, links: bool) -> list[str]:
    problems = []
    for path in changed:
        try:
            data = after.read(path)
        except Unwritable as failure:
            problems.append(f"{path}: {failure}")
            continue
        if is_python(path) and (error := _compile_error(data, path)):
            problem = f"{path} would not compile: {error}"
            if _compile_error(before.read(path), path):
                running = "{}.{}".format(*sys.version_info)
                problem += (
                    f". Python {running} cannot read the original either; run patchkit on the target's Python"
                )
            problems.append(problem)
    if problems or not links or not changed:
        return problems
    return link_problems_in(before, after, changed)


def link_problems_in(before: Modules, after: Modules, changed: Collection[str]) -> list[str]:
    from patchkit.check.links import link_problems

    return [f"{problem.file}: {problem.message}" for problem in link_problems(before, after, changed)]
