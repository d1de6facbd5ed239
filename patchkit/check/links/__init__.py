"""The link check: the names, imports and calls that a change certainly breaks. It runs none of the target.

A quick pass looks only at what changed (`changes`) and at what that can break (`fallout`). Most changes
end there. What it suspects is judged again with care, before and after, and only the difference counts.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from patchkit.check.links.changes import compare, identity
from patchkit.check.links.fallout import Fallout, uses_of
from patchkit.check.links.judge import Judge
from patchkit.check.links.package import Package
from patchkit.check.links.scopes import Scope
from patchkit.check.links.search import Search
from patchkit.check.links.uses import Use
from patchkit.check.modules import Modules


class LinkProblem(NamedTuple):
    file: str
    message: str


def link_problems(before: Modules, after: Modules, changed: Collection[str]) -> list[LinkProblem]:
    """`changed` holds every path that differs, created and deleted ones included."""
    roots = {path.partition("/")[0].removesuffix(".py") for path in changed}
    states = [(before, Search(before)), (after, Search(after))]

    def judges(careful: bool) -> list[Judge]:
        return [Judge(Package(modules, roots, careful), search, changed) for modules, search in states]

    suspects: defaultdict[str, set[str]] = defaultdict(set)
    old, new = judges(careful=False)
    for use in _suspects(old, new, sorted(changed)):
        suspects[use.site.scope.path].add(use.names[-1] if use.names else str(use.module).rpartition(".")[2])
    old, new = judges(careful=True)
    found = (problem for path in sorted(suspects) for problem in _introduced(old, new, path, suspects[path]))
    return list(dict.fromkeys(found))


def _suspects(before: Judge, after: Judge, changed: list[str]) -> Iterator[Use]:
    fallout = Fallout(before, after)
    for path in changed:
        deleted = path not in after.package.paths
        if deleted and path.endswith((".py", ".so")):
            fallout.add_deletion(path)
        if not path.endswith(".py") or (deleted and not path.endswith("/__init__.py")):
            continue
        empty = Scope(ast.Module([], []), path)
        if module := empty if deleted else after.package.scope(path):
            old, new = compare(before.package.scope(path) or empty, module)
            added = Counter(map(identity, new.uses)) - Counter(map(identity, old.uses))
            yield from (use for use in new.uses if after.faults(use, follow=identity(use) in added))
            fallout.add_edit(old, new)
    yield from filter(after.faults, fallout.uses())


class _Finding(NamedTuple):
    scope: str
    text: str
    nature: tuple[str, ...]  # what stays the same when the code around it is renamed or moved


def _findings(judge: Judge, paths: list[str], names: set[str]) -> list[_Finding]:
    return [
        _Finding(use.site.scope.name, fault.text, (fault.kind, fault.name, *use.names[-1:]))
        for module in filter(None, map(judge.package.scope, paths))
        for use in uses_of(module, names)
        for fault in judge.faults(use)
    ]


def _introduced(before: Judge, after: Judge, path: str, names: set[str]) -> Iterator[LinkProblem]:
    if not (new := _findings(after, [path], names)):
        return
    # A new file may be a deleted one under another name.
    deleted = [old for old in after.changed if old.endswith(".py") and old not in after.package.paths]
    old = _findings(before, [path] if path in before.package.paths else deleted, names)
    grown = Counter(finding.nature for finding in new) - Counter(finding.nature for finding in old)
    for scope, text, nature in sorted(Counter(new) - Counter(old)):
        if nature in grown:
            yield LinkProblem(path, f"in {scope}: {text}" if scope else f"at module level: {text}")
