"""What a file does that its statements do not show. This walks all of it, so it only confirms a suspicion."""

import ast

from patchkit.check.links.scopes import Defining, last_name

_PROBES = {"hasattr", "find_spec", "supports_kw", "_has_module"}
_NAMESPACES = {"dir", "vars", "locals", "globals"}
_REFLECTION = {"signature", "getfullargspec", "co_varnames", "__dataclass_fields__", "_fields"}
_READ_ONLY = {"get", "items", "keys", "values", "copy"}
# These take `globals()`, and add no name that the module lacks.
_HARMLESS = {"LazyLoader", "eval", "get_type_hints", "sorted", "list", "set", "dict"}


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


class Dynamics:
    def __init__(self, tree: ast.Module) -> None:
        self.rebound: set[tuple[ast.AST, str]] = set()  # (scope, name), by `:=`, `global` or `nonlocal`
        self.stored_on_self: set[str] = set()  # attributes
        self.stored_on_others: set[str] = set()
        self.probed: set[str] = set()  # attributes, modules and keywords whose presence something tests
        self.probed_names: set[str] = set()  # variables likewise
        self.any_global = False  # the module makes up globals
        self.any_attribute = False  # something assigns attributes by computed names
        self.any_module = False  # the file adds to `sys.modules` or sets `__path__`
        self._tree = tree
        self._tested: set[str] = set()
        reflects = False
        pending: list[tuple[ast.AST, ast.AST, tuple[ast.AST, ...]]] = [(tree, tree, (tree,))]
        while pending:
            node, parent, scopes = pending.pop()
            self._note(node, parent, scopes)
            reflects = reflects or last_name(node) in _REFLECTION
            inside = (*scopes, node) if isinstance(node, Defining) else scopes
            for child in ast.iter_child_nodes(node):
                pending.append((child, node, inside if isinstance(child, ast.stmt) else scopes))
        self.probed |= self.probed_names | (self._tested if reflects else set())

    def _store(self, owner: ast.AST, attribute: str) -> None:
        (self.stored_on_self if last_name(owner) == "self" else self.stored_on_others).add(attribute)

    def _note(self, node: ast.AST, parent: ast.AST, scopes: tuple[ast.AST, ...]) -> None:
        stores = isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.NamedExpr):
            self.rebound.add((scopes[-1], node.target.id))
        elif isinstance(node, ast.Global):
            self.rebound.update((self._tree, name) for name in node.names)
        elif isinstance(node, ast.Nonlocal):
            self.rebound.update((scope, name) for scope in scopes[1:] for name in node.names)
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):
            in_namespace = last_name(getattr(node.comparators[0], "func", None)) in _NAMESPACES
            (self.probed_names if in_namespace else self._tested).update(filter(None, [_text(node.left)]))
        elif isinstance(node, ast.Call):
            self._note_call(node, parent, at_top=len(scopes) == 1)
        elif isinstance(node, ast.Subscript) and last_name(node.value) == "modules":
            self.any_module |= stores
            only_read = isinstance(parent, ast.Attribute) and not parent.attr.startswith("__")
            self.any_global |= last_name(node.slice) == "__name__" and not only_read
        elif last_name(node) == "__path__":
            self.any_module |= stores or isinstance(parent, ast.Attribute)
        elif isinstance(node, ast.Attribute):
            if stores:
                self._store(node.value, node.attr)
            self.any_attribute |= node.attr == "__dict__" and last_name(parent) == "update"
            self.any_module |= last_name(node.value) == "modules" and node.attr in ("setdefault", "update")
            self.any_module |= node.attr == "meta_path"

    def _note_call(self, call: ast.Call, parent: ast.AST, at_top: bool) -> None:
        called = last_name(call.func)
        if called in _PROBES or (
            called == "getattr" and isinstance(parent, (ast.If, ast.IfExp, ast.Compare))
        ):
            self.probed.update(text.rpartition(".")[2] for text in map(_text, call.args) if text)
        elif called in ("setattr", "__setattr__") and len(call.args) > 1:
            name = _text(call.args[-2])
            self._store(call.args[0], name or "")
            self.any_attribute |= name is None
        elif called == "exec":
            self.any_global |= at_top and len(call.args) == 1
        elif not call.args and (called == "globals" or (at_top and called in ("vars", "locals"))):
            if not isinstance(parent, ast.Subscript):
                reads = isinstance(parent, (ast.Compare, ast.Starred)) or last_name(parent) in _READ_ONLY
                self.any_global |= not reads and last_name(getattr(parent, "func", None)) not in _HARMLESS
            elif isinstance(parent.ctx, ast.Store):
                name = _text(parent.slice)
                self.rebound.add((self._tree, name or ""))
                self.any_global |= name is None
