"""Syntax trees as the matcher compares them: without layout, and with every list in reading order."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, NamedTuple

ONE_PREFIX = "__patchkit_one_"
RUN_PREFIX = "__patchkit_run_"
ANONYMOUS = "_"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_IGNORED = {"ctx", "kind", "type_comment", "type_ignores"}
_FIELDS: dict[type, tuple[str, ...]] = {}


class Parameter(ast.AST):
    """One entry of a parameter list; `/` and a bare `*` are entries too."""

    _fields = ("prefix", "arg", "default")
    prefix: str
    arg: ast.arg | None
    default: ast.expr | None


class Pair(ast.AST):
    """One entry of a dictionary; `**other` has no key."""

    _fields = ("key", "value")
    key: ast.expr | None
    value: ast.expr


class One(NamedTuple):
    """`$NAME`."""

    name: str


class Run(NamedTuple):
    """`$$$NAME`."""

    name: str


class Shape(NamedTuple):
    """A node to compare with. Its fields are shapes, metavariables, lists of those, or plain values."""

    kind: type
    fields: list[Any]


def _entry(kind: type[ast.AST], *values: Any) -> Any:
    return kind(*values)


def _parameters(given: ast.arguments) -> list[Parameter]:
    positional = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    entries = [_entry(Parameter, "", *each) for each in zip(positional, defaults, strict=True)]
    if given.posonlyargs:
        entries.insert(len(given.posonlyargs), _entry(Parameter, "/", None, None))
    if given.vararg or given.kwonlyargs:
        entries.append(_entry(Parameter, "*", given.vararg, None))
    entries += [
        _entry(Parameter, "", *each) for each in zip(given.kwonlyargs, given.kw_defaults, strict=True)
    ]
    if given.kwarg:
        entries.append(_entry(Parameter, "**", given.kwarg, None))
    return entries


def listed(node: ast.AST) -> list[Any] | None:
    """The node's entries or operands, if `$$$` may stand among them."""
    if isinstance(node, ast.Call | ast.ClassDef):
        entries: list[Any] = [*(node.args if isinstance(node, ast.Call) else node.bases), *node.keywords]
        return sorted(entries, key=lambda entry: (entry.lineno, entry.col_offset))
    if isinstance(node, FUNCTIONS):
        return _parameters(node.args)
    if isinstance(node, ast.Dict):
        return [_entry(Pair, *pair) for pair in zip(node.keys, node.values, strict=True)]
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return node.elts
    if isinstance(node, ast.Import | ast.ImportFrom):
        return node.names
    if isinstance(node, ast.BoolOp):
        return node.values
    return None


def separator_of(node: ast.AST) -> str:
    """What stands between the entries that `listed` gives."""
    return type(node.op).__name__.lower() if isinstance(node, ast.BoolOp) else ","


def fields(node: Any) -> list[Any]:
    kind = type(node)
    if kind is ast.Constant:
        return [(type(node.value), node.value)]
    if kind is ast.Call:
        return [node.func, listed(node)]
    if kind is ast.Dict:
        return [listed(node)]
    if kind in DEFINITIONS:
        extras = [getattr(node, "returns", None), getattr(node, "type_params", [])]
        return [node.name, node.decorator_list, listed(node), *extras, node.body]
    if kind is ast.Expr and type(node.value) is ast.Constant and isinstance(node.value.value, str):
        return [tuple(node.value.value.split())]  # Formatters re-indent docstrings.
    if kind not in _FIELDS:
        _FIELDS[kind] = tuple(name for name in node._fields if name not in _IGNORED)
    return [getattr(node, name, None) for name in _FIELDS[kind]]


def run_name(entry: Any) -> str | None:
    """The metavariable's name, if this list entry is a `$$$` placeholder in any of its spellings."""
    for attribute in ("key", "arg", "value"):
        if isinstance(entry, Pair | Parameter | ast.Expr) and getattr(entry, attribute, None):
            entry = getattr(entry, attribute)
            break
    if not isinstance(entry, ast.Name | ast.alias | ast.keyword | ast.arg):
        return None
    word: str = getattr(entry, "id", None) or getattr(entry, "arg", None) or getattr(entry, "name", "")
    return word.removeprefix(RUN_PREFIX) if word.startswith(RUN_PREFIX) else None


def shape_of(value: Any, substitute: Callable[[Any], Any] | None = None) -> Any:
    """The shape of a node or list. `substitute` may give another for any node or list, or None."""
    if substitute is not None and (other := substitute(value)) is not None:
        return other
    if isinstance(value, list):
        return [shape_of(entry, substitute) for entry in value]
    if isinstance(value, ast.AST):
        return Shape(type(value), [shape_of(field, substitute) for field in fields(value)])
    return value


def with_metavariables(value: Any) -> Any:
    """The shape of parsed pattern text, in which placeholders become metavariables."""

    def metavariable(part: Any) -> Any:
        if isinstance(part, list):
            return [Run(name) if (name := run_name(each)) else with_metavariables(each) for each in part]
        if isinstance(part, ast.Name) and part.id.startswith(ONE_PREFIX):
            return One(part.id.removeprefix(ONE_PREFIX))
        return None

    return shape_of(value, metavariable)


def weight(shape: Any) -> int:
    """How much a shape spells out: its number of nodes that are not metavariables."""
    if isinstance(shape, Shape):
        return (shape.kind is not ast.Expr) + weight(shape.fields)
    return sum(map(weight, shape)) if isinstance(shape, list) else 0
