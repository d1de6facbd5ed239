"""The names, imports and calls that statements evaluate."""

import ast
from collections.abc import Container, Iterator
from typing import NamedTuple

from patchkit.check.links import guards
from patchkit.check.links.scopes import Defining, Function, Scope, assigned, blocks, parameters
from patchkit.check.links.signatures import Arguments

SUPER = "super()"
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Site(NamedTuple):
    """A statement in its place."""

    statement: ast.stmt
    scope: Scope
    expected: frozenset[str]  # the kinds of fault that do no harm here


class Use(NamedTuple):
    """`a.b.c`, a call of it, `from module import a` or `import module`."""

    site: Site
    names: tuple[str, ...]
    module: str | None = None
    call: Arguments | None = None
    inner: bool = False  # in a lambda or a comprehension, which is a scope of its own


def sites(scope: Scope, closed: Container[ast.AST] = (), functions: bool = True) -> Iterator[Site]:
    """The scope's statements in source order. It does not look inside those in `closed`."""
    pending = _block(scope.node.body, scope, guards.NOTHING)
    while pending:
        statement, scope, expected = site = pending.pop()
        yield site
        if statement in closed or (not functions and isinstance(statement, Function)):
            continue
        if isinstance(statement, Defining):
            # A function's body runs later, outside any `try`, but only if the definition was reached.
            stays = isinstance(statement, ast.ClassDef) or expected >= guards.OTHER_RELEASE
            pending += _block(statement.body, scope.child(statement), expected if stays else guards.NOTHING)
        else:
            for block in filter(None, reversed(blocks(statement))):
                pending += _block(block, scope, expected | guards.expected_in(statement, block, scope))


def _block(block: list[ast.stmt], scope: Scope, expected: frozenset[str]) -> list[Site]:
    found = []
    for statement in block:
        found.append(Site(statement, scope, expected))
        if more := guards.expected_after(statement, scope):
            expected |= more
    return found[::-1]


def imported_module(statement: ast.ImportFrom, path: str) -> str:
    """The absolute name. One that climbs out of the package keeps its dots."""
    folders = path.split("/")[:-1]
    if not statement.level or statement.level > len(folders):
        return "." * statement.level + (statement.module or "")
    return ".".join([*folders[: len(folders) + 1 - statement.level], *filter(None, [statement.module])])


def lazy_annotations(scope: Scope) -> bool:
    imports = (binding.statement for binding in scope.module.live("annotations"))
    return any(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in imports)


def evaluated(statement: ast.stmt, scope: Scope) -> list[ast.AST]:
    """The statement's own expressions, without its blocks and the annotations that never run."""
    parts: list[ast.AST | None]
    if isinstance(statement, Function):
        parts = [*statement.decorator_list, *statement.args.defaults, *statement.args.kw_defaults]
        if not lazy_annotations(scope):
            parts += [statement.returns, *(parameter.annotation for parameter in parameters(statement.args))]
    elif isinstance(statement, ast.AnnAssign):
        runs = not scope.is_function and not lazy_annotations(scope)
        parts = [statement.target, statement.value, statement.annotation if runs else None]
    elif isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
        parts = [ast.Name(statement.target.id, ast.Load()), statement.value]
    elif isinstance(statement, ast.Match):
        parts = [
            statement.subject,
            *(part for case in statement.cases for part in (case.pattern, case.guard)),
        ]
    elif hasattr(statement, "handlers"):
        parts = [handler.type for handler in statement.handlers]
    elif type(statement).__name__ == "TypeAlias":
        parts = []
    else:
        wanted = (ast.expr, ast.keyword, ast.withitem)
        parts = [node for node in ast.iter_child_nodes(statement) if isinstance(node, wanted)]
    return [part for part in parts if part]


def dotted(node: ast.AST) -> tuple[tuple[str, ...], ast.AST]:
    """`a.b.c` as its names, and its innermost node. No names if that is neither a name nor `super()`."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        return (node.id, *reversed(names)), node
    if names and isinstance(node, ast.Call) and not node.args and getattr(node.func, "id", "") == "super":
        return (SUPER, *reversed(names)), node
    return (), node


def uses(site: Site) -> Iterator[Use]:
    statement = site.statement
    if site.expected == guards.EVERYTHING:
        return
    if isinstance(statement, ast.Import):
        yield from (Use(site, (), alias.name) for alias in statement.names)
    elif isinstance(statement, ast.ImportFrom):
        module = imported_module(statement, site.scope.path)
        yield from (
            Use(site, () if alias.name == "*" else (alias.name,), module) for alias in statement.names
        )
    else:
        own = frozenset(parameter.name for parameter in getattr(statement, "type_params", ()))
        yield from _expression_uses(site, evaluated(statement, site.scope), own, inner=False)


def _expression_uses(
    site: Site, nodes: list[ast.AST], shadowed: frozenset[str], inner: bool
) -> Iterator[Use]:
    scopes = [(nodes, shadowed, inner)]
    while scopes:
        pending, shadowed, inner = scopes.pop()
        while pending:
            node = pending.pop()
            if isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Store):
                pending += [node.value] if isinstance(node, ast.Attribute) else []
            elif isinstance(node, (ast.Name, ast.Attribute, ast.Call)):
                call = None
                if isinstance(node, ast.Call):
                    pending += [*node.args, *(keyword.value for keyword in node.keywords)]
                    call, node = Arguments.of(node), node.func
                names, innermost = dotted(node)
                if not names:
                    pending.append(innermost)
                elif names[0] not in shadowed:
                    yield Use(site, names, None, call, inner)
            elif isinstance(node, ast.Lambda):
                pending += filter(None, [*node.args.defaults, *node.args.kw_defaults])
                scopes.append(([node.body], shadowed | {p.arg for p in parameters(node.args)}, True))
            elif isinstance(node, _COMPREHENSIONS):
                first = node.generators[0]
                pending.append(first.iter)  # the one part that the enclosing scope evaluates
                rest = [part for part in ast.iter_child_nodes(node) if part is not first]
                targets = {name for name, _ in assigned([loop.target for loop in node.generators])}
                scopes.append(([*rest, first.target, *first.ifs], shadowed | targets, True))
            elif not isinstance(node, ast.Constant):
                pending += ast.iter_child_nodes(node)
