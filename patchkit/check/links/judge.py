"""Whether one use links."""

import ast
from collections.abc import Collection, Iterator
from typing import NamedTuple

from patchkit.check.links import guards
from patchkit.check.links.callees import Callees
from patchkit.check.links.package import Absent, Module, Package, Receiver, Value, module_name
from patchkit.check.links.scopes import Scope
from patchkit.check.links.search import Search
from patchkit.check.links.uses import SUPER, Use, imported_module, sites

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
        self._changed = changed
        self._heirs: dict[Scope, list[Scope]] = {}

    def faults(self, use: Use, follow: bool = True) -> list[Fault]:
        """Without `follow` it only asks whether the first name is bound."""
        if use.module is not None:
            found = self._import_faults(use.module, use.names) if follow else iter(())
        else:
            found = self._expression_faults(use, follow)
        return [fault for fault in found if fault.kind not in use.site.expected and self._stands(fault, use)]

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
                yield from self._member_faults(use, value, self.callees.member(value, rest[0]), False)
            elif not rest and not (holder.is_class and isinstance(value, Scope) and value.is_function):
                yield from self._call_faults(use, value, False)

    def _may_be_module(self, holder: Scope, name: str) -> bool:
        """Told from the list of files, so that `SomeEnum.MEMBER` costs no read."""
        for node, statement, *_ in holder.live(name):
            if isinstance(node, ast.alias) and isinstance(statement, ast.ImportFrom):
                return bool(self.package.path_of(f"{imported_module(statement, holder.path)}.{node.name}"))
        return any(isinstance(binding.statement, ast.Import) for binding in holder.live(name))

    def _call_faults(self, use: Use, value: Value, through_instance: bool) -> Iterator[Fault]:
        if use.call and (callee := self.callees.callee(value, through_instance)):
            where = f"{callee.scope.name}() in {module_name(callee.scope.path)}"
            for name, reason in callee.signature.rejections(use.call):
                yield Fault(guards.CALL, name, f"{where} {reason}")

    def _member_faults(self, use: Use, owner: Scope, value: Value, through_instance: bool) -> list[Fault]:
        name = use.names[-1]
        if value is not Absent.MISSING:
            return list(self._call_faults(use, value, through_instance))
        if hasattr(type, name) or name == "register":  # the metaclass has these
            return []
        lineage = [each for each in self.callees.lineage(owner) if isinstance(each, Scope)]
        if any(
            f"self.{name} =".encode() in (self.package.modules.read(each.path) or b"") for each in lineage
        ):
            return []
        if self.package.careful and any(self.package.dynamics(each).any_attribute for each in lineage):
            return []
        subject = f"the bases of {owner.name}" if use.names[0] == SUPER else f"class {owner.name}"
        verb = "have" if use.names[0] == SUPER else "has"
        return [Fault(guards.ATTRIBUTE, name, f"{subject} in {module_name(owner.path)} {verb} no `{name}`")]

    def _method_faults(self, use: Use, receiver: Receiver, after: Scope | None = None) -> Iterator[Fault]:
        """`self` may be of any subclass, so the call must fail for each one that the package has."""

        def faults(owner: Scope) -> list[Fault]:
            member = self.callees.member(owner, use.names[-1], after)
            return self._member_faults(use, owner, member, receiver.is_instance)

        found = faults(receiver.owner) if use.call else []
        if found and (not self.package.careful or all(map(faults, self._subclasses(receiver.owner)))):
            yield from found

    def _subclasses(self, owner: Scope) -> list[Scope]:
        if owner not in self._heirs:
            files = {owner.path, *self.search.heirs(owner.path, owner.name.partition(".")[0])}
            modules = filter(None, map(self.package.scope, sorted(files)))
            scopes = dict.fromkeys(site.scope for module in modules for site in sites(module))
            self._heirs[owner] = [s for s in scopes if s.is_class and owner in self.callees.lineage(s)[1:]]
        return self._heirs[owner]

    def _stands(self, fault: Fault, use: Use) -> bool:
        """Whether nothing tests for the name first, and nothing puts it there from outside."""
        if not self.package.careful:
            return True
        here = self.package.dynamics(use.site.scope)
        if fault.name in here.probed or (fault.kind == guards.MODULE and here.any_module):
            return False
        if fault.kind in (guards.NAME, guards.MODULE):
            return True
        name = use.names[-1] if fault.kind == guards.CALL else fault.name
        # `self.name = ...` anywhere can supply or replace a method. A module's member is rarely set from
        # outside, so for those only the changed files are searched.
        is_method = use.names[0] in ("self", "cls", SUPER) or (
            fault.text.startswith(("class ", "the bases "))
        )
        files = self.search.assigners(name) if is_method else [use.site.scope.path, *self._changed]
        wanted = name.encode()
        files = [path for path in files if wanted in (self.package.modules.read(path) or b"")]
        scopes = filter(None, (self.package.scope(path) for path in files if path.endswith(".py")))
        return not any(name in self.package.dynamics(scope).stored for scope in scopes)
