"""Read an anchor script's `_patchlib` calls without running it.

Only plain data is evaluated. Anything else in the script might change a file, so it is never passed over.
"""

from __future__ import annotations

import ast
import operator
import posixpath
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from patchkit import limits
from patchkit.errors import PatchkitError
from patchkit.rewrite.document import PARSE_ERRORS, describe, parse

SITE = "/site-packages"  # Stands for wherever the script would find the install.
_PLAIN = (str, int, type(None), PurePosixPath, list, tuple, dict)
_OPERATORS = {ast.Add: operator.add, ast.Div: operator.truediv, ast.Eq: operator.eq, ast.NotEq: operator.ne}
_MOST_STEPS = 100_000


class Computes(Exception):
    """The script does something that only running it can reveal."""

    def __init__(self, node: Any) -> None:
        super().__init__(f"line {node.lineno}: {ast.unparse(node).splitlines()[0][:60]}")


class Stop(Exception):
    """The script exits."""


class _Return(Exception):
    pass


class _Name(str):
    """Something imported or built in, by its dotted name."""


def _exit(status: Any = None) -> None:
    if status:
        raise PatchkitError(f"the script exits with: {status}")
    raise Stop


_KNOWN: dict[str, Callable[..., Any]] = {
    "pathlib.Path": PurePosixPath,
    "os.path.join": posixpath.join,
    "os.path.dirname": posixpath.dirname,
    "os.path.abspath": posixpath.normpath,
    "sysconfig.get_paths": lambda: {"purelib": SITE, "platlib": SITE},
    "sysconfig.get_path": lambda name: {"purelib": SITE, "platlib": SITE}[name],
    "site.getsitepackages": lambda: [SITE],
    "str": lambda value: value if isinstance(value, str) else str(PurePosixPath(value)),
    "sys.exit": _exit,
    "SystemExit": _exit,
    **dict.fromkeys(("print", "sys.path.insert", "sys.path.append"), lambda *arguments, **keywords: None),
}


def read_script(source: str, name: str, library: Mapping[str, Callable[..., Any]]) -> None:
    """Calls `library`'s functions as the script would. Raises `Computes` or `Stop`."""
    try:
        tree = parse(source)
    except PARSE_ERRORS as error:
        raise PatchkitError(f"{name} is not Python: {describe(error)}") from error
    known = {**_KNOWN, **{f"_patchlib.{key}": function for key, function in library.items()}}
    variables = {word: _Name(word) for word in known if "." not in word} | {
        "__name__": "__main__",
        "__file__": name,
    }
    try:
        _Reader(known).run(tree.body, variables)
    except (RecursionError, _Return) as error:
        raise Computes(tree.body[0]) from error


class _Reader:
    def __init__(self, known: Mapping[str, Callable[..., Any]]) -> None:
        self._known, self._steps = known, 0

    def run(self, block: list[ast.stmt], variables: dict[str, Any]) -> None:
        for node in block:
            match node:
                case ast.Import(names):
                    tops = {
                        alias: alias.name if alias.asname else alias.name.partition(".")[0] for alias in names
                    }
                    variables.update({alias.asname or top: _Name(top) for alias, top in tops.items()})
                case ast.ImportFrom(module, names):
                    variables.update(
                        {alias.asname or alias.name: _Name(f"{module}.{alias.name}") for alias in names}
                    )
                case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                    self._assign(target, self._value(value, variables), variables)
                case ast.FunctionDef(name, decorator_list=[]):
                    variables[name] = node
                case ast.Expr(value) | ast.Raise(ast.Call(ast.Name("SystemExit")) as value):
                    self._value(value, variables)
                case ast.If(test, body, orelse):
                    self.run(body if self._plain(test, variables) else orelse, variables)
                case ast.For(target, entries, body, []) if isinstance(
                    each := self._value(entries, variables), list | tuple
                ):
                    for entry in each:
                        self._assign(target, entry, variables)
                        self.run(body, variables)
                case ast.Return(value):
                    raise _Return(value and self._value(value, variables))
                case ast.Pass():
                    pass
                case _:
                    raise Computes(node)

    def _assign(self, target: ast.expr, value: Any, variables: dict[str, Any]) -> None:
        if isinstance(target, ast.Name):
            variables[target.id] = value
        elif (
            isinstance(target, ast.Tuple)
            and isinstance(value, list | tuple)
            and len(value) == len(target.elts)
        ):
            for part, entry in zip(target.elts, value, strict=True):
                self._assign(part, entry, variables)
        else:
            raise Computes(target)

    def _plain(self, node: ast.expr, variables: dict[str, Any]) -> Any:
        value = self._value(node, variables)
        if isinstance(value, _Name) or not isinstance(value, _PLAIN):
            raise Computes(node)
        return value

    def _value(self, node: ast.expr, variables: dict[str, Any]) -> Any:
        self._steps += 1
        try:
            value = self._evaluated(node, variables)
        except (TypeError, ValueError, LookupError) as error:
            raise Computes(node) from error
        self._steps += len(value) // 1000 if isinstance(value, str | list | tuple) else 0
        if self._steps > _MOST_STEPS or (
            isinstance(value, str | list | tuple) and len(value) > limits.PATCH_BYTES
        ):
            raise Computes(node)
        return value

    def _evaluated(self, node: ast.expr, variables: dict[str, Any]) -> Any:
        def plain(part: ast.expr) -> Any:
            return self._plain(part, variables)

        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return variables[name]
            case ast.List(entries) | ast.Tuple(entries):
                return [*map(plain, entries)]
            case ast.JoinedStr(parts):
                return "".join(map(plain, parts))
            case ast.FormattedValue(part, -1, None) if isinstance(
                text := plain(part), str | int | PurePosixPath
            ):
                return str(text)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return _OPERATORS[type(sign)](plain(left), plain(right))
            case ast.UnaryOp(ast.Not(), operand):
                return not plain(operand)
            case ast.Subscript(container, index):
                return plain(container)[plain(index)]
            case ast.Attribute(owner, attribute):
                found = self._value(owner, variables)
                if isinstance(found, _Name):
                    return _Name(f"{found}.{attribute}")
                if isinstance(found, PurePosixPath):
                    return {"parent": found.parent, "name": found.name, "resolve": lambda: found}[attribute]
            case ast.Call(callee, arguments, keywords) if all(keyword.arg for keyword in keywords):
                named = {str(keyword.arg): plain(keyword.value) for keyword in keywords}
                return self._call(self._value(callee, variables), [*map(plain, arguments)], named, variables)
        raise Computes(node)

    def _call(
        self, callee: Any, arguments: list[Any], named: dict[str, Any], variables: dict[str, Any]
    ) -> Any:
        if not isinstance(callee, ast.FunctionDef):
            return (self._known[callee] if isinstance(callee, _Name) else callee)(*arguments, **named)
        parameters = [parameter.arg for parameter in callee.args.args]
        given = dict(zip(parameters, arguments, strict=False)) | named
        if sorted(given) != sorted(parameters) or len(arguments) > len(parameters):
            raise TypeError
        try:
            self.run(callee.body, variables | given)
        except _Return as returned:
            return returned.args[0]
        return None
