"""The existing code that a changed or removed binding can break."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator

from patchkit.check.links import exports
from patchkit.check.links.changes import Side
from patchkit.check.links.fields import may_have_fields
from patchkit.check.links.judge import Judge
from patchkit.check.links.package import Package, module_name
from patchkit.check.links.scopes import Defining, Scope
from patchkit.check.links.uses import Use, sites, uses
from patchkit.check.links.values import BUILTINS, Absent, Value

ANY_NAME = "*"


def uses_of(scope: Scope, names: Collection[str], functions: bool = True) -> Iterator[Use]:
    """The uses that involve any of the names."""
    wanted = set(names)
    for site in sites(scope, functions=functions):
        for use in uses(site):
            involved = (*use.names, *use.module.split(".")) if use.module else use.names
            if ANY_NAME in wanted or not wanted.isdisjoint(involved):
                yield use


class Fallout:
    """Collects the uses to look at again. It may name too many, and must not miss one."""

    def __init__(self, before: Judge, after: Judge) -> None:
        self._before, self._after = before, after
        self._in_scope: defaultdict[Scope, set[str]] = defaultdict(set)
        self._in_file: defaultdict[str, set[str]] = defaultdict(set)
        self._at_top: defaultdict[Scope, set[str]] = defaultdict(set)

    def uses(self) -> Iterator[Use]:
        for scope, names in self._in_scope.items():
            yield from uses_of(scope, names)
        for scope, names in self._at_top.items():
            yield from uses_of(scope, names, functions=False)
        for path, names in self._in_file.items():
            if module := self._after.package.scope(path):
                yield from uses_of(module, names)

    def add_deletion(self, path: str) -> None:
        name = module_name(path)
        if self._after.package.module(name) is Absent.MISSING:
            for file in self._after.search.importers(path):
                self._in_file[file].add(name.rpartition(".")[2])

    def add_edit(self, old: Side, new: Side) -> None:
        [old_module], [module] = old.scopes[""], new.scopes[""]
        went = {bound[:2] for bound in old.bound - new.bound}
        came = {bound[:2] for bound in new.bound - old.bound}
        for where, name in went | {placed[:2] for placed in old.placed - new.placed}:
            for scope in new.scopes.get(where, ()):
                (self._in_scope if scope.is_function else self._at_top)[scope].add(name)
        for where, name in sorted(went | came):
            for scope in new.scopes.get(where, ()):
                if scope.is_function and _may_shadow(scope, name, self._after.package):
                    self._in_scope[scope].add(name)
                for previous in old.scopes.get(where, ()) if scope.is_class else ():
                    self._add_member(previous, scope, name)
            if not where and name not in ("*", "__all__"):
                self._add_global(old_module, module, name, (where, name) in went)
        if went & {("", "*"), ("", "__all__")} or ("", "__all__") in came:
            self._add_exports(old_module, module)
        for name in (exports.lazy_names(old_module) or set()) - (exports.lazy_names(module) or set()):
            self._add_global(old_module, module, name, went=True)

    def _add_global(self, old: Scope, new: Scope, name: str, went: bool) -> None:
        if not went and not old.live(name) and not old.live("*"):
            return
        if went and not new.live(name):
            self._in_file[new.path].add(name)
            if name not in new.bindings and name in old.bindings and not old.live(name):
                return  # it never existed at run time
        before, after = self._before.package, self._after.package
        value = after.member(module_name(new.path), name)
        previous = before.global_(old, name)
        if isinstance(value, Absent):
            self._add_users(new.path, name)
        elif isinstance(value, Scope) and value.is_class:
            if (
                not isinstance(previous, Scope)
                or previous.path != value.path
                or self._bases_differ(previous, value)
            ):
                self._add_users(new.path, name, subclasses=True, member=ANY_NAME)
        elif isinstance(value, Scope):
            if self._narrowed(previous, value):
                self._add_users(new.path, name)
        elif value is not None and value != previous:
            self._in_file[new.path].add(name)

    def _bases_differ(self, old: Scope, new: Scope) -> bool:
        def outline(judge: Judge, owner: Scope) -> list[object]:
            lineage = judge.callees.lineage(owner)
            return [(each.path, each.name) if isinstance(each, Scope) else each for each in lineage]

        return outline(self._before, old) != outline(self._after, new) or self._narrowed(old, new)

    def _add_member(self, old: Scope, new: Scope, name: str) -> None:
        statements = [binding.statement for scope in (old, new) for binding in scope.bindings.get(name, ())]
        top = new.name.partition(".")[0]
        is_field = may_have_fields(new) and any(isinstance(each, ast.AnnAssign) for each in statements)
        if (is_field or name in ("__init__", "__new__")) and self._narrowed(old, new):
            self._add_users(new.path, top, subclasses=True, member="__init__")
        if name not in old.bindings:
            # A new method may hide an inherited one. Adding one is too common to search other files for.
            if f".{name}(".encode() in (self._before.package.modules.read(old.path) or b""):
                self._in_scope[new].add(name)
        elif any(isinstance(statement, Defining) for statement in statements):
            value = self._after.callees.member(new, name)
            if value is Absent.MISSING or self._narrowed(self._before.callees.member(old, name), value, True):
                self._add_users(new.path, top, subclasses=True, member=name)

    def _narrowed(self, old: Value, new: Value, through_instance: bool = False) -> bool:
        """Whether `new` may reject a call that used to work."""
        if isinstance(old, Absent) or not (now := self._after.callees.callee(new, through_instance)):
            return False
        then = self._before.callees.callee(old, through_instance)
        return not (then and now.signature.covers(then.signature))

    def _add_exports(self, old: Scope, new: Scope) -> None:
        """A star import or `__all__` changed, so names went that the file never spells out."""
        before, after = self._before.package, self._after.package
        if _stars(old) - _stars(new):
            self._in_file[new.path].add(ANY_NAME)
        was_public, public = exports.listed(old, "__all__"), exports.listed(new, "__all__")
        reached = [old]
        for scope in reached:
            sources = (before.star_source(star, scope) for star in scope.live("*"))
            reached += [source for source in sources if source and source not in reached]
        for name in sorted({name for scope in reached for name in scope.bindings} - {"*"}):
            starred = name in was_public if was_public is not None else not name.startswith("_")
            hidden = starred and public is not None and name not in public
            gone = isinstance(after.global_(new, name), Absent)
            if hidden or (gone and not isinstance(before.global_(old, name), Absent)):
                self._add_users(new.path, name)

    def _add_users(self, path: str, name: str, subclasses: bool = False, member: str | None = None) -> None:
        search = self._after.search
        for file, alias in search.users(path, name, subclasses):
            if member in (None, ANY_NAME, "__init__"):
                self._in_file[file].add(alias)
            if member and (member == ANY_NAME or member.encode() in search.texts[file]):
                self._in_file[file].update(("self", "cls", "super()") if member == ANY_NAME else (member,))


def _stars(module: Scope) -> set[str]:
    return {ast.dump(star.statement) for star in module.live("*")}


def _may_shadow(function: Scope, name: str, package: Package) -> bool:
    """Whether a new local can change what the function's existing uses of the name mean."""
    if name in BUILTINS or function.module.live("*"):
        return True
    if any(isinstance(binding.node, (ast.alias, Defining)) for binding in function.live(name)):
        return True
    return function.parent is not None and not isinstance(package.holder(function.parent, name), Absent)
