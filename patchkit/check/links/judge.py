"""Whether one use links."""

import ast
from abc import ABCMeta
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from patchkit.check.links import guards
from patchkit.check.links.callees import Callees
from patchkit.check.links.package import Package, module_name
from patchkit.check.links.scopes import Scope
from patchkit.check.links.search import Search, may_assign
from patchkit.check.links.uses import SUPER, Use, evaluated, imported_module, sites
from patchkit.check.links.values import Absent, Module, Receiver, Value

_ABSENT_NAME = {
    Absent.MISSING: "`{}` is not defined",
    Absent.TYPING_ONLY: "`{}` is defined only under TYPE_CHECKING, but is used at run time",
    Absent.TOO_EARLY: "`{}` is used before it is bound",
}
_ABSENT_MEMBER = {
    Absent.MISSING: "{} has no `{}`",
    Absent.TYPING_ONLY: "{} defines `{}` only under TYPE_CHECKING",
}


class Fault(NamedTuple):
    kind: str
    name: str  # what is missing or refused
    text: str


class Judge:
    def __init__(self, package: Package, search: Search, changed: Collection[str]) -> None:
        self.package = package
        self.callees = Callees(package)
        self.search = search
        self.changed = changed
        self._heirs: dict[Scope, list[Scope]] = {}

    def faults(self, use: Use, follow: bool = True) -> list[Fault]:
        """Without `follow` it only asks whether the first name is bound."""
        follow = follow and not use.site.expected >= guards.OTHER_RELEASE
        if use.module is not None:
            found = self._import_faults(use.module, use.names) if follow else iter(())
        else:
            found = self._expression_faults(use, follow)
        return [fault for fault in found if self._stands(fault, use)]

    def _import_faults(self, module: str, names: tuple[str, ...]) -> Iterator[Fault]:
        if self.package.module(module) is Absent.MISSING:
            yield Fault(guards.MODULE, module.rpartition(".")[2], f"there is no module {module}")
        elif names and isinstance(value := self.package.member(module, names[0]), Absent):
            yield Fault(guards.MEMBER, names[0], _ABSENT_MEMBER[value].format(module, names[0]))

    def _expression_faults(self, use: Use, follow: bool) -> Iterator[Fault]:
        scope, (first, *rest) = use.site.scope, use.names
        if scope.parent and any(name.startswith("__") and not name.endswith("__") for name in use.names):
            return  # a class mangles these
        if first == SUPER:
            if follow and scope.parent and scope.parent.is_class and scope.is_function and len(rest) == 1:
                receiver = self.package.local(scope, "self")
                if isinstance(receiver, Receiver):
                    yield from self._method_faults(use, receiver, after=scope.parent)
            return
        holder = self.package.holder(scope, first, None if use.inner else use.site.statement)
        if isinstance(holder, Absent):
            yield Fault(guards.NAME, first, _ABSENT_NAME[holder].format(first))
        elif holder and follow and (use.call or (rest and self._may_be_module(holder, first))):
            value = self.package.held(holder, first)
            while rest and isinstance(value, Module):
                module, name = value.name, rest.pop(0)
                if isinstance(value := self.package.member(module, name), Absent):
                    yield Fault(guards.ATTRIBUTE, name, _ABSENT_MEMBER[value].format(module, name))
            if isinstance(value, Receiver) and len(rest) == 1:
                yield from self._method_faults(use, value)
            elif isinstance(value, Scope) and value.is_class and len(rest) == 1 and use.call:
                yield from self._member_faults(use, value, None, through_instance=False)
            elif not rest and not (holder.is_class and isinstance(value, Scope) and value.is_function):
                yield from self._call_faults(use, value, through_instance=False)

    def _may_be_module(self, holder: Scope, name: str) -> bool:
        """Told from the list of files, so that `SomeEnum.MEMBER` costs no read."""
        for node, statement, *_ in holder.live(name):
            if isinstance(node, ast.alias) and isinstance(statement, ast.ImportFrom):
                return bool(self.package.path_of(f"{imported_module(statement, holder.path)}.{node.name}"))
        return any(isinstance(binding.statement, ast.Import) for binding in holder.live(name))

    def _call_faults(self, use: Use, value: Value, through_instance: bool) -> Iterator[Fault]:
        if use.call and (callee := self.callees.callee(value, through_instance)):
            scope = callee.scope
            rejections = callee.signature.rejections(use.call)
            if rejections and scope.is_class and self._replaced_on(scope, "__init__"):
                return
            for name, reason in rejections:
                yield Fault(guards.CALL, name, f"{scope.name}() in {module_name(scope.path)} {reason}")

    def _method_faults(self, use: Use, receiver: Receiver, after: Scope | None = None) -> list[Fault]:
        """`self` may be of any subclass, so the call must fail for each one that the package has."""
        name = use.names[-1]

        def faults(owner: Scope) -> list[Fault]:
            return self._member_faults(use, owner, after, receiver.is_instance)

        found = faults(receiver.owner) if use.call else []
        if not found or not self.package.careful:
            return found
        replaced = not name.startswith("__") and self._set_from_outside(name, self.search.assigners(name))
        return found if not replaced and all(map(faults, self._subclasses(receiver.owner))) else []

    def _member_faults(
        self, use: Use, owner: Scope, after: Scope | None, through_instance: bool
    ) -> list[Fault]:
        name = use.names[-1]
        value = self.callees.member(owner, name, after)
        found = list(self._call_faults(use, value, through_instance))
        if not found and value is not Absent.MISSING:
            return []
        lineage = [each for each in self.callees.lineage(owner) if isinstance(each, Scope)]
        if any(self._replaced_on(each, name) for each in lineage):
            return []
        stored = f"self.{name} = ".encode()  # the usual spelling, which spares a walk of the file
        if not after and any(stored in (self.package.modules.read(each.path) or b"") for each in lineage):
            return []
        dynamics = [self.package.dynamics(each) for each in lineage]
        if not after and any(name in each.stored_on_self for each in dynamics):
            return []
        # A mixin counts on classes that it does not name, and a class also has its metaclass's members.
        is_mixin = owner.name.endswith(("Mixin", "Extension")) or (after and lineage == [owner])
        if found or is_mixin or name in dir(ABCMeta) or any(each.any_attribute for each in dynamics):
            return found
        where = f"{owner.name} in {module_name(owner.path)}"
        text = f"no base of {where} has `{name}`" if after else f"{where} has no `{name}`"
        return [Fault(guards.ATTRIBUTE, name, text)]

    def _subclasses(self, owner: Scope) -> list[Scope]:
        if owner not in self._heirs:
            files = {owner.path, *self.search.heirs(owner.path, owner.name.partition(".")[0])}
            modules = filter(None, map(self.package.scope, sorted(files)))
            scopes = dict.fromkeys(site.scope for module in modules for site in sites(module))
            self._heirs[owner] = [s for s in scopes if s.is_class and owner in self.callees.lineage(s)[1:]]
        return self._heirs[owner]

    def _replaced_on(self, owner: Scope, member: str) -> bool:
        """Whether the class's own file may assign the member, or a changed file does so by name."""
        spelled, read = f"{owner.name}.{member}".encode(), self.package.modules.read
        files = (path for path in self.changed if spelled in (read(path) or b""))
        return self._set_from_outside(member, [owner.path, *files])

    def _set_from_outside(self, attribute: str, paths: Iterable[str]) -> bool:
        """Whether one of the files assigns the attribute on something other than `self`."""
        if not self.package.careful:
            return False
        read = self.package.modules.read
        files = (path for path in paths if path.endswith(".py") and may_assign(read(path) or b"", attribute))
        modules = filter(None, map(self.package.scope, files))
        return any(attribute in self.package.dynamics(module).stored_on_others for module in modules)

    def _stands(self, fault: Fault, use: Use) -> bool:
        """Whether nothing tests for the name first, and nothing puts it there from outside."""
        statement, scope, expected = use.site
        if fault.kind in expected or not self.package.careful:
            return fault.kind not in expected
        for node in (node for part in evaluated(statement, scope) for node in ast.walk(part)):
            branches = isinstance(node, (ast.IfExp, ast.BoolOp))
            if branches and fault.kind in guards.expected_under(getattr(node, "test", node), scope):
                return False
        here = self.package.dynamics(scope)
        if fault.kind == guards.NAME:
            return fault.name not in here.probed_names
        if fault.kind == guards.MODULE:
            return fault.name not in here.probed and not here.any_module
        name = use.names[-1] if fault.kind == guards.CALL else fault.name
        return fault.name not in here.probed and not self._set_from_outside(name, [scope.path, *self.changed])
