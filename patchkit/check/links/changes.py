"""What differs between two versions of a file. Statements that the trees share are never entered."""

import ast
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from patchkit.check.links.scopes import Function, Scope, blocks, bound_by, parameters
from patchkit.check.links.signatures import Signature
from patchkit.check.links.uses import Site, Use, evaluated, lazy_annotations, sites, uses


class Bound(NamedTuple):
    """A binding, in terms that can be compared across trees."""

    scope: str
    name: str
    shape: Hashable  # all that the name's users depend on


class Side:
    """One version's unshared statements."""

    def __init__(self, module: Scope, shared: set[ast.AST]) -> None:
        self.uses: list[Use] = []
        self.scopes: dict[str, list[Scope]] = {"": [module]}
        self.bound: Counter[Bound] = Counter()
        self.placed: set[tuple[str, str, int]] = set()  # scope, name, shared statements before the binding
        self.skipped: list[tuple[ast.AST, str, frozenset[str]]] = []
        for site in sites(module, shared):
            named = self.scopes.setdefault(site.scope.name, [])
            if site.scope not in named:
                named.append(site.scope)
            if site.statement in shared:
                self.skipped.append((site.statement, site.scope.name, site.expected))
            else:
                self.uses += uses(site)
                self._note_bindings(site)

    def _note_bindings(self, site: Site) -> None:
        statement, scope, expected = site
        found = [
            Bound(scope.name, name, (expected, _shape(node, statement, scope)))
            for name, node in bound_by(statement)
        ]
        if isinstance(statement, Function):
            inner = scope.child(statement).name
            found += [Bound(inner, parameter.arg, None) for parameter in parameters(statement.args)]
        elif isinstance(statement, ast.Global):
            found += [Bound("", name, None) for name in statement.names]
        for node in (node for part in evaluated(statement, scope) for node in ast.walk(part)):
            if isinstance(node, ast.NamedExpr):
                found.append(Bound(scope.name, node.target.id, None))
        self.bound.update(found)
        self.placed.update((bound.scope, bound.name, len(self.skipped)) for bound in found)


def _outline(*nodes: ast.AST) -> Hashable:
    """Like `ast.dump`, but without recursion."""
    every = (node for each in nodes for node in ast.walk(each))
    return tuple(
        str(getattr(n, "id", getattr(n, "attr", getattr(n, "arg", type(n))))) for n in every
    ) + tuple(node.value for each in nodes for node in ast.walk(each) if isinstance(node, ast.Constant))


def _shape(node: ast.AST, statement: ast.stmt, scope: Scope) -> Hashable:
    if isinstance(node, Function):
        return Signature.of(node.args), _outline(*node.decorator_list)
    if isinstance(node, ast.ClassDef):
        return _outline(*node.bases, *node.keywords, *node.decorator_list)
    if isinstance(node, ast.alias):
        return getattr(statement, "level", None), getattr(statement, "module", None), node.name
    if (scope.is_class and isinstance(statement, ast.AnnAssign)) or getattr(node, "id", "") == "__all__":
        return _outline(statement)
    return None


def _shared(before: ast.AST, after: ast.AST) -> set[ast.AST]:
    shared: set[ast.AST] = set()
    old: Sequence[ast.AST] = [before]
    new: Sequence[ast.AST] = [after]
    while old and new:
        old, new = ([s for parent in side for block in blocks(parent) for s in block] for side in (old, new))
        shared |= set(old) & set(new)
        old, new = ([statement for statement in side if statement not in shared] for side in (old, new))
    return shared


def compare(before: Scope, after: Scope) -> tuple[Side, Side]:
    shared = (
        _shared(before.node, after.node) if lazy_annotations(before) == lazy_annotations(after) else set()
    )
    while True:
        old, new = Side(before, shared), Side(after, shared)
        if old.skipped == new.skipped:
            return old, new
        # The same node means something else in another scope, under other guards or in another order.
        displaced = {statement for statement, *_ in set(old.skipped) ^ set(new.skipped)}
        shared = shared - displaced if displaced else set()


def identity(use: Use) -> Hashable:
    return use.site.scope.name, use.site.expected, *use[1:]
