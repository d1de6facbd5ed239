"""The names that a module lists: in `__all__`, and in the table behind a lazy `__getattr__`."""

import ast

from patchkit.check.links.scopes import Scope, last_name


def _strings(node: ast.AST | None) -> set[str] | None:
    """The items or keys of a literal that holds nothing but strings."""
    items = node.keys if isinstance(node, ast.Dict) else getattr(node, "elts", [node])
    found = [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]
    return set(found) if len(found) == len(items) else None


def listed(module: Scope, name: str) -> set[str] | None:
    """The strings in a global that is assigned a literal once. Code may add more: see `is_extended`."""
    match module.live(name):
        case [binding] if isinstance(binding.statement, (ast.Assign, ast.AnnAssign)):
            return _strings(binding.statement.value)
    return None


def is_extended(module: Scope, name: str) -> bool:
    for node in ast.walk(module.node):
        if isinstance(node, (ast.Attribute, ast.Subscript)) and last_name(node.value) == name:
            adds = last_name(node) in ("append", "extend", "insert", "add", "update", "setdefault")
            if adds or isinstance(node.ctx, ast.Store):
                return True
    return False


def lazy_table(module: Scope) -> str | None:
    """`TABLE`, if the module's `__getattr__` is just `if name in TABLE: ...` and then `raise`."""
    match [binding.node for binding in module.live("__getattr__")]:
        case [ast.FunctionDef(args=ast.arguments(args=[parameter]), body=body, decorator_list=[])]:
            steps = [step for step in body if not isinstance(step, (ast.Import, ast.ImportFrom))]
            match steps[1:] if ast.get_docstring(ast.Module(steps, [])) else steps:
                case [ast.If(test, _, []), ast.Raise()] | [ast.If(test, _, [ast.Raise()])]:
                    match test:
                        case ast.Compare(ast.Name(asked), [ast.In()], [ast.Name(table)]):
                            return table if asked == parameter.arg else None
    return None


def lazy_names(module: Scope) -> set[str] | None:
    """What the module's `__getattr__` answers to, or None if that cannot be told."""
    if not module.live("__getattr__"):
        return set()
    table = lazy_table(module)
    return listed(module, table) if table else None
