"""What a name stands for, followed through scopes, imports and re-exports."""

import ast
import re
from collections.abc import Collection
from functools import cached_property
from types import ModuleType

from patchkit.check.links import exports
from patchkit.check.links.dynamic import Dynamics
from patchkit.check.links.scopes import Binding, Defining, Function, Scope, last_name
from patchkit.check.links.uses import dotted, imported_module
from patchkit.check.links.values import BUILTINS, MODULE_GLOBALS, Absent, External, Module, Value, receiver
from patchkit.check.modules import Modules

MAX_DEPTH = 40  # of re-exports; past it a name is unknown
# Extensions such as `_rocm_C` exist only in some builds, and `_version` only in built packages.
_BUILT = re.compile(r"(\w*_)?C(_\w+)?|_version")


def module_name(path: str) -> str:
    folder, _, file = path.rpartition("/")
    return f"{folder}/{file.partition('.')[0]}".strip("/").removesuffix("/__init__").replace("/", ".")


class Package:
    """One state of the package.

    Without `careful` it skips the searches for rare dynamic code, so it may find a fault that is none.
    """

    def __init__(self, modules: Modules, roots: Collection[str], careful: bool = False) -> None:
        self.modules = modules
        self.careful = careful
        self._roots = roots
        self._scopes: dict[str, Scope | None] = {}
        self._dynamics: dict[Scope, Dynamics] = {}
        self._globals: dict[tuple[Scope, str], Value] = {}
        self._depth = 0

    @cached_property
    def paths(self) -> Collection[str]:
        return self.modules.paths()

    def scope(self, path: str) -> Scope | None:
        if path not in self._scopes:
            tree = self.modules.tree(path)
            self._scopes[path] = Scope(tree, path) if tree else None
        return self._scopes[path]

    def dynamics(self, scope: Scope) -> Dynamics:
        module = scope.module
        if module not in self._dynamics:
            assert isinstance(module.node, ast.Module)
            self._dynamics[module] = Dynamics(module.node)
        return self._dynamics[module]

    def path_of(self, module: str) -> str | None:
        stem = module.replace(".", "/")
        return next((path for path in (f"{stem}/__init__.py", f"{stem}.py") if path in self.paths), None)

    def source_of(self, module: str) -> Scope | None:
        path = self.path_of(module) if module.partition(".")[0] in self._roots else None
        return self.scope(path) if path else None

    def module(self, name: str) -> Value:
        root = name.partition(".")[0]
        if not root:
            return Absent.MISSING  # a relative import from above the package
        if root not in self._roots:
            return External(name)
        if self.path_of(name):
            return Module(name)
        stem = name.replace(".", "/")
        near = [path for path in self.paths if path.startswith((f"{stem}/", f"{stem}."))]
        if any(path.startswith(f"{stem}/") for path in near):
            return Module(name)
        if any(path.endswith((".so", ".pyd", ".pyc", ".pyi", ".pyx")) for path in near):
            return None
        parent, _, last = name.rpartition(".")
        # Other distributions can add to a root that has no `__init__.py`.
        if not self.path_of(root) or _BUILT.fullmatch(last) or self.module(parent) is None:
            return None
        above = [name[: dot.start()] for dot in re.finditer(r"\.", name)] if self.careful else []
        if any((scope := self.source_of(each)) and self.dynamics(scope).any_module for each in above):
            return None
        return Absent.MISSING

    def member(self, module: str, name: str) -> Value:
        """`from module import name`, or `module.name`."""
        if not isinstance(parent := self.module(module), Module):
            return External(f"{module}.{name}") if isinstance(parent, External) else None
        path = self.path_of(module)
        scope = self.scope(path) if path else None
        if (path and not scope) or name in MODULE_GLOBALS or name in dir(ModuleType):
            return None
        value = self.global_(scope, name) if scope else Absent.MISSING
        if not path or path.endswith("/__init__.py"):
            submodule = self.module(f"{module}.{name}")
            if submodule is not Absent.MISSING and (submodule or isinstance(value, Absent)):
                # If the package also binds the name, the order of imports decides which one wins.
                return submodule if isinstance(value, Absent) or value == submodule else None
        if scope and isinstance(value, Absent):
            lazy = exports.lazy_names(scope)
            if lazy is None or name in lazy or self._is_extended(scope, exports.lazy_table(scope)):
                return None
        return value

    def _is_extended(self, module: Scope, table: str | None) -> bool:
        return self.careful and table is not None and exports.is_extended(module, table)

    def global_(self, module: Scope, name: str) -> Value:
        """The name in the module's own namespace, star imports included."""
        key = module, name
        if key not in self._globals:
            self._globals[key] = None  # what a cycle of imports sees
            if self._depth < MAX_DEPTH:
                self._depth += 1
                self._globals[key] = self._find_global(module, name)
                self._depth -= 1
        return self._globals[key]

    def _find_global(self, module: Scope, name: str) -> Value:
        value = self.local(module, name)
        if value is None or (self.careful and self.dynamics(module).any_global):
            return None
        last = max((binding.position for binding in module.live(name)), default=0)
        for star in module.live("*"):
            if star.position > last and not isinstance(offered := self._starred(star, module, name), Absent):
                value = offered if isinstance(value, Absent) or value == offered else None
        return value

    def star_source(self, star: Binding, module: Scope) -> Scope | None:
        assert isinstance(star.statement, ast.ImportFrom)
        return self.source_of(imported_module(star.statement, module.path))

    def _starred(self, star: Binding, module: Scope, name: str) -> Value:
        source = self.star_source(star, module)
        if source is None:
            return None
        if not source.live("__all__"):
            return Absent.MISSING if name.startswith("_") else self.global_(source, name)
        public = exports.listed(source, "__all__")
        if public is not None and name not in public and not self._is_extended(source, "__all__"):
            return Absent.MISSING
        value = self.member(module_name(source.path), name)
        return value if isinstance(value, Absent) or name in (public or ()) else None

    def local(self, scope: Scope, name: str) -> Value:
        """The name as the scope itself binds it."""
        if self.careful and (scope.node, name) in self.dynamics(scope).rebound:
            return None
        bindings = scope.live(name)
        if not bindings:
            return Absent.TYPING_ONLY if name in scope.bindings else Absent.MISSING
        values = {self._value(binding, scope) for binding in bindings if not _is_overload(binding.node)}
        return values.pop() if len(values) == 1 else None

    def _value(self, binding: Binding, scope: Scope) -> Value:
        node, statement = binding.node, binding.statement
        value: Value = None
        if isinstance(node, Defining):
            value = scope.child(node)
        elif isinstance(node, ast.arg):
            value = receiver(scope, node)
        elif isinstance(node, ast.alias) and isinstance(statement, ast.ImportFrom):
            source = imported_module(statement, scope.path)
            from_itself = source == module_name(scope.path) and scope.parent is None
            value = self.module(f"{source}.{node.name}") if from_itself else self.member(source, node.name)
        elif isinstance(node, ast.alias):
            value = self.module(node.name if node.asname else node.name.partition(".")[0])
        return None if isinstance(value, Absent) else value  # a broken import is reported where it stands

    def holder(self, scope: Scope, name: str, statement: ast.AST | None = None) -> Scope | Absent | None:
        """The scope whose binding a use of the name sees, or None for a builtin or where it cannot be told.

        `statement` is where the scope itself evaluates the name. Without it, the name is in an inner scope.
        """
        absent = Absent.MISSING
        current: Scope | None = scope
        at_once = statement  # while set, the statement of `current` during which the name is evaluated
        while current:
            if self.careful and (current.node, name) in self.dynamics(current).rebound:
                return None
            if any(parameter.name == name for parameter in getattr(current.node, "type_params", ())):
                return None
            if name in current.bindings and (not current.is_class or (current is scope and statement)):
                if any(isinstance(b.node, (ast.Global, ast.Nonlocal)) for b in current.bindings[name]):
                    return None
                if not current.live(name):
                    absent = Absent.TYPING_ONLY
                elif at_once is None or current.bound_before(name, at_once):
                    return current
                else:
                    absent = Absent.TOO_EARLY
                if current.is_function:
                    return absent
            at_once = current.node if at_once and current.is_class else None
            current = current.parent
        if name in BUILTINS or name in MODULE_GLOBALS or name in ("__class__", "__module__", "__qualname__"):
            return None
        module = scope.module
        if module.path.endswith("/__init__.py") and self.path_of(f"{module_name(module.path)}.{name}"):
            return None  # importing a submodule binds it in its package
        if absent is Absent.TOO_EARLY:
            return None if module.live("*") or (self.careful and self.dynamics(module).any_global) else absent
        return absent if isinstance(self.global_(module, name), Absent) else module

    def held(self, holder: Scope, name: str) -> Value:
        return self.local(holder, name) if holder.parent else self.global_(holder, name)

    def evaluate(self, node: ast.AST, scope: Scope) -> Value:
        """A decorator or a base class of the definition `scope`."""
        names, _ = dotted(node)
        if not names or not scope.parent:
            return None
        holder = self.holder(scope.parent, names[0], scope.node)
        value = self.held(holder, names[0]) if isinstance(holder, Scope) else None
        if holder is None and names[0] in BUILTINS:
            value = External(names[0])
        for name in names[1:]:
            value = self.member(value.name, name) if isinstance(value, (Module, External)) else None
        return value


def _is_overload(node: ast.AST) -> bool:
    return isinstance(node, Function) and any(last_name(each) == "overload" for each in node.decorator_list)
