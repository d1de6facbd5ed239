"""The constructors that `dataclass` and `NamedTuple` write from a class's annotated names."""

import ast
from typing import NamedTuple

from patchkit.check.links.scopes import Scope, last_name
from patchkit.check.links.signatures import Signature


class Field(NamedTuple):
    in_init: bool
    optional: bool
    keyword_only: bool


def flag(call: ast.AST | None, name: str, default: bool) -> bool | None:
    """A boolean option of `dataclass(...)` or `field(...)`, or None if it is computed."""
    for keyword in getattr(call, "keywords", ()):
        if keyword.arg in (name, None):
            return bool(keyword.value.value) if isinstance(keyword.value, ast.Constant) else None
    return default


def _marker(annotation: ast.expr) -> str:
    """`ClassVar` for `typing.ClassVar[int]`, quoted or not."""
    if isinstance(annotation, ast.Constant):
        return str(annotation.value).partition("[")[0].rpartition(".")[2].strip()
    return last_name(annotation.value if isinstance(annotation, ast.Subscript) else annotation)


def may_have_fields(owner: Scope) -> bool:
    assert isinstance(owner.node, ast.ClassDef)
    return bool(owner.node.decorator_list) or "NamedTuple" in map(last_name, owner.node.bases)


def own_fields(owner: Scope, decorator: ast.AST | None, inherited: set[str]) -> dict[str, Field] | None:
    """None where they cannot be told. `inherited` are the names to which a base may give a default."""
    keyword_only = flag(decorator, "kw_only", False)
    fields = {}
    for name, bindings in owner.bindings.items():
        statement = bindings[0].statement
        if not any(isinstance(binding.statement, ast.AnnAssign) for binding in bindings):
            continue
        if len(bindings) > 1 or statement not in owner.node.body or name.startswith("__"):
            return None
        assert isinstance(statement, ast.AnnAssign)
        marker, value = _marker(statement.annotation), statement.value
        if marker == "KW_ONLY":
            keyword_only = True
            continue
        options = value if isinstance(value, ast.Call) else None
        is_field = options is not None and last_name(options.func) == "field"
        if options and not is_field and "field" in last_name(options.func).lower():
            return None  # a helper that returns a field
        in_init = flag(options if is_field else None, "init", True)
        own_keyword_only = flag(options if is_field else None, "kw_only", bool(keyword_only))
        if None in (keyword_only, in_init, own_keyword_only):
            return None
        optional = value is not None or name in inherited
        if options and is_field:
            optional = any(keyword.arg in ("default", "default_factory") for keyword in options.keywords)
        fields[name] = Field(bool(in_init) and marker != "ClassVar", optional, bool(own_keyword_only))
    return fields


def generated_init(fields: dict[str, Field]) -> Signature:
    taken = {name: field for name, field in fields.items() if field.in_init}
    positional = tuple(name for name, field in taken.items() if not field.keyword_only)
    required = frozenset(name for name, field in taken.items() if not field.optional)
    return Signature(positional, frozenset(taken), required)
