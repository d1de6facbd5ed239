"""Which names a module, class or function binds, and in what order."""

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
Defining = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
ON_ENTRY = -1  # the position of a binding that may be there before the scope's first statement


class Binding(NamedTuple):
    node: ast.AST  # a definition, a parameter, an import's alias, or whatever else holds the name
    statement: ast.AST
    position: int
    typing_only: bool = False
    in_handler: bool = False


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c` and for `c`."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def blocks(statement: ast.AST) -> list[list[ast.stmt]]:
    """The statement lists directly inside a statement, in source order."""
    if not hasattr(statement, "body"):
        return [case.body for case in statement.cases] if isinstance(statement, ast.Match) else []
    handlers = [handler.body for handler in getattr(statement, "handlers", ())]
    return [statement.body, *handlers, getattr(statement, "orelse", []), getattr(statement, "finalbody", [])]


def typing_block(statement: ast.AST) -> list[ast.stmt] | None:
    """The branch of an `if` that only a type checker enters."""
    if not isinstance(statement, ast.If):
        return None
    test = statement.test
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return statement.orelse if last_name(test.operand) == "TYPE_CHECKING" else None
    return statement.body if last_name(test) == "TYPE_CHECKING" else None


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    every = [
        *arguments.posonlyargs,
        *arguments.args,
        arguments.vararg,
        *arguments.kwonlyargs,
        arguments.kwarg,
    ]
    return [parameter for parameter in every if parameter]


def assigned(targets: list[ast.expr]) -> Iterator[tuple[str, ast.AST]]:
    pending = list(targets)
    while pending:
        target = pending.pop()
        if isinstance(target, ast.Name):
            yield target.id, target
        elif isinstance(target, (ast.Tuple, ast.List)):
            pending += target.elts
        elif isinstance(target, ast.Starred):
            pending.append(target.value)


def bound_by(statement: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """The names that the statement itself binds, without its blocks and `:=`. A star import binds `*`."""
    if isinstance(statement, ast.Assign):
        yield from assigned(statement.targets)
    elif isinstance(statement, (ast.Expr, ast.If, ast.Return)):
        return
    elif isinstance(statement, Defining):
        yield statement.name, statement
    elif isinstance(statement, (ast.Import, ast.ImportFrom)):
        yield from ((alias.asname or alias.name.partition(".")[0], alias) for alias in statement.names)
    elif isinstance(statement, (ast.AnnAssign, ast.AugAssign, ast.For, ast.AsyncFor)):
        yield from assigned([statement.target])
    elif isinstance(statement, (ast.With, ast.AsyncWith)):
        yield from assigned([item.optional_vars for item in statement.items if item.optional_vars])
    elif isinstance(statement, (ast.Global, ast.Nonlocal)):
        yield from ((name, statement) for name in statement.names)
    elif isinstance(statement, ast.Match):
        for pattern in (node for case in statement.cases for node in ast.walk(case.pattern)):
            if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                yield name, pattern
    elif hasattr(statement, "handlers"):
        yield from ((handler.name, handler) for handler in statement.handlers if handler.name)
    elif hasattr(statement, "name"):  # `type X = ...`
        yield from assigned([statement.name])


def _binds_last(statement: ast.stmt) -> bool:
    """Whether the statement evaluates everything before it binds, unlike `with a as b, b.c:`."""
    if isinstance(statement, ast.Assign):
        return len(statement.targets) == 1 and isinstance(statement.targets[0], ast.Name)
    return isinstance(statement, (ast.AugAssign, Defining))


class Scope:
    def __init__(self, node: ast.Module | Defining, path: str, parent: "Scope | None" = None) -> None:
        self.node = node
        self.path = path
        self.parent = parent
        self.module: Scope = parent.module if parent else self
        self.name = "" if isinstance(node, ast.Module) else node.name
        if parent and parent.name:
            self.name = f"{parent.name}.{self.name}"
        self.is_class = isinstance(node, ast.ClassDef)
        self.is_function = isinstance(node, Function)
        self._children: dict[ast.AST, Scope] = {}
        self._reach: dict[ast.AST, int] = {}  # statement -> the last position that can have run before it

    def child(self, node: Defining) -> "Scope":
        if node not in self._children:
            self._children[node] = Scope(node, self.path, self)
        return self._children[node]

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        """From statements alone, which is quick. `dynamic.py` finds the rare bindings that hide deeper."""
        found: dict[str, list[Binding]] = {}
        if isinstance(self.node, Function):
            for parameter in parameters(self.node.args):
                found[parameter.arg] = [Binding(parameter, self.node, ON_ENTRY)]
        pending = [(statement, False, False, False) for statement in reversed(self.node.body)]
        loop: list[ast.stmt] = []
        position = 0
        while pending:
            statement, typing_only, in_handler, looping = pending.pop()
            position += 1
            looping = looping or isinstance(statement, (ast.For, ast.AsyncFor, ast.While))
            for name, node in bound_by(statement):
                found.setdefault(name, []).append(Binding(node, statement, position, typing_only, in_handler))
            self._reach[statement] = position - _binds_last(statement)
            if not isinstance(statement, Defining):
                for block in reversed(blocks(statement)):
                    hidden = typing_only or block is typing_block(statement)
                    handles = any(block is each.body for each in getattr(statement, "handlers", ()))
                    pending += [(inner, hidden, in_handler or handles, looping) for inner in reversed(block)]
            if looping:
                loop.append(statement)
                if not (pending and pending[-1][-1]):  # on a later turn, all of a loop has run
                    self._reach.update(dict.fromkeys(loop, position))
                    loop.clear()
        return found

    def live(self, name: str) -> list[Binding]:
        """The name's bindings that exist at run time."""
        return [binding for binding in self.bindings.get(name, ()) if not binding.typing_only]

    def bound_before(self, name: str, statement: ast.AST) -> bool:
        """Whether any binding of the name can have run when `statement` is evaluated."""
        return any(binding.position <= self._reach[statement] for binding in self.live(name))
