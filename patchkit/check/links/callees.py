"""The signature that a function, a class or a method has once its decorators and bases have had their say."""

import ast
from typing import NamedTuple

from patchkit.check.links.fields import Field, flag, generated_init, own_fields
from patchkit.check.links.package import MAX_DEPTH, Package
from patchkit.check.links.scopes import Function, Scope
from patchkit.check.links.signatures import Signature
from patchkit.check.links.values import Absent, External, Value

# These pass a call's arguments on as they are. Any other decorator makes the callee unknown.
_TRANSPARENT = {
    *("staticmethod", "classmethod", "abc.abstractmethod", "functools.cache", "functools.lru_cache"),
    *("functools.total_ordering", "contextlib.contextmanager", "contextlib.asynccontextmanager"),
    *("typing.final", "typing.override", "typing.runtime_checkable", "typing.deprecated"),
    *("torch.no_grad", "torch.inference_mode"),
}
_DATACLASS, _NAMED_TUPLE = "dataclasses.dataclass", External("typing.NamedTuple")
_EMPTY_BASES = {External(name) for name in ("object", "abc.ABC", "typing.Generic", "typing.Protocol")}
# These have members of their own, but leave a subclass's `__init__` in charge of its arguments.
_PLAIN_BASES = {External(name) for name in ("torch.nn.Module", "Exception", "ValueError", "RuntimeError")}


class Callee(NamedTuple):
    scope: Scope
    signature: Signature


class Callees:
    def __init__(self, package: Package) -> None:
        self.package = package
        self._stand_ins: dict[Value, type] = {}
        self._meaning: dict[type, Value] = {}

    def _external(self, node: ast.AST, scope: Scope) -> Value:
        value = self.package.evaluate(node, scope)
        if isinstance(value, External):
            return External(value.name.replace("typing_extensions.", "typing."))
        return value

    def decorators(self, scope: Scope) -> dict[str, ast.expr] | None:
        """By full name, or None if one of them may change the definition."""
        found = {}
        for decorator in getattr(scope.node, "decorator_list", ()):
            value = self._external(decorator.func if isinstance(decorator, ast.Call) else decorator, scope)
            if not isinstance(value, External) or value.name not in (*_TRANSPARENT, _DATACLASS):
                return None
            found[value.name] = decorator
        return found

    def lineage(self, owner: Scope) -> list[Value]:
        """The method resolution order. An entry that is no Scope may hold anything."""
        order = [self._meaning[each] for each in self._stand_in(owner, 0).__mro__[:-1]]
        return [each for each in order if each not in _EMPTY_BASES]

    def _stand_in(self, value: Value, depth: int) -> type:
        """An empty class with the same bases, so that Python works out their order."""
        if value is not None and value in self._stand_ins:
            return self._stand_ins[value]
        stand_in = self._stand_ins[value] = type("StandIn", (), {})
        self._meaning[stand_in] = value if isinstance(value, External) else None
        if isinstance(value, Scope) and isinstance(value.node, ast.ClassDef) and depth < MAX_DEPTH:
            nodes = [base.value if isinstance(base, ast.Subscript) else base for base in value.node.bases]
            bases = [self._external(node, value) for node in nodes]
            parents = tuple(self._stand_in(base, depth + 1) for base in bases if base not in _EMPTY_BASES)
            try:
                stand_in = self._stand_ins[value] = type("StandIn", parents, {})
            except TypeError:  # no consistent order
                self._meaning[stand_in] = None
            else:
                self._meaning[stand_in] = value
        return stand_in

    def _is_ordinary(self, owner: Scope) -> bool:
        """Whether the class's body tells what its members, and its subclasses' members, are."""
        assert isinstance(owner.node, ast.ClassDef)
        metaclasses = [self._external(k.value, owner) for k in owner.node.keywords if k.arg == "metaclass"]
        return (
            all(metaclass == External("abc.ABCMeta") for metaclass in metaclasses)
            and not any(hook in owner.bindings for hook in ("__init_subclass__", "__getattribute__"))
            and self.decorators(owner) is not None
        )

    def member(self, owner: Scope, name: str, after: Scope | None = None) -> Value:
        """The class's attribute. With `after`, as `super()` finds it in a method of that class."""
        if not after and not self.package.careful and owner.live(name):
            return self.package.local(owner, name)  # which spares reading the bases
        lineage = self.lineage(owner)
        known = [each for each in lineage if isinstance(each, Scope)]
        if (after and after not in known) or not all(map(self._is_ordinary, known)):
            return None
        for each in lineage[lineage.index(after) + 1 :] if after else lineage:
            if not isinstance(each, Scope) or (name == "__init__" and self._writes_init(each)):
                return None
            if name in each.bindings:
                value = self.package.local(each, name)
                return None if isinstance(value, Absent) else value
        dynamic = name.startswith("__") or any("__getattr__" in each.bindings for each in known)
        return None if dynamic else Absent.MISSING

    def _writes_init(self, owner: Scope) -> bool:
        decorator = (self.decorators(owner) or {}).get(_DATACLASS)
        return decorator is not None and flag(decorator, "init", True) is not False

    def callee(self, value: Value, through_instance: bool = False) -> Callee | None:
        if not isinstance(value, Scope) or (decorators := self.decorators(value)) is None:
            return None
        signature = None
        if not isinstance(value.node, Function):
            signature = self._constructor(value)
        elif value.node.name not in ("__new__", "__init_subclass__", "__class_getitem__"):
            bound = "classmethod" in decorators or (through_instance and "staticmethod" not in decorators)
            signature = Signature.of(value.node.args, bound)
        if not signature or any(name.startswith("__") for name in signature.named):  # mangled in a class
            return None
        return Callee(value, signature)

    def _constructor(self, owner: Scope) -> Signature | None:
        lineage = self.lineage(owner)
        known = [each for each in lineage if isinstance(each, Scope)]
        if not all(self._is_ordinary(each) and "__new__" not in each.bindings for each in known):
            return None
        if lineage == [owner, _NAMED_TUPLE]:
            fields = own_fields(owner, None, set())
            return None if fields is None else generated_init(fields)
        if not all(each in known or each in _PLAIN_BASES for each in lineage):
            return None
        for each in lineage:
            if not isinstance(each, Scope):
                return None
            if self._writes_init(each):
                return None if "__init__" in each.bindings else self._dataclass_init(each)
            if "__init__" in each.bindings:
                init = self.callee(self.package.local(each, "__init__"), through_instance=True)
                return init.signature if init else None
        return Signature((), frozenset(), frozenset())

    def _dataclass_init(self, owner: Scope) -> Signature | None:
        fields: dict[str, Field] = {}
        with_value: set[str] = set()
        for each in reversed(self.lineage(owner)):
            if not isinstance(each, Scope) or (fields and len(getattr(each.node, "bases", ())) > 1):
                return None  # with several bases, each one's inherited fields count again
            if decorator := (self.decorators(each) or {}).get(_DATACLASS):
                own = own_fields(each, decorator, with_value)
                if own is None or flag(decorator, "init", True) is None:
                    return None
                fields.update(own)
            for name, bindings in each.bindings.items():
                if getattr(bindings[-1].statement, "value", True) is not None:
                    with_value.add(name)
        return generated_init(fields)
