"""An edit's `in`: a dotted path of classes and functions."""

import ast
import re
from collections.abc import Iterator

from patchkit.rewrite.document import Document, Slot, child_slots
from patchkit.rewrite.shape import DEFINITIONS

SCOPE = re.compile(r"\w+(@\w+)?(\.\w+(@\w+)?)*")


def definitions(owner: ast.AST, slot: Slot | None) -> Iterator[Slot]:
    """The classes and functions directly inside `owner`, those under an `if` or `try` included."""
    for child in child_slots(owner, slot):
        if isinstance(child.node, DEFINITIONS):
            yield child
        elif hasattr(child.node, "body") or isinstance(child.node, ast.Match):
            yield from definitions(child.node, child)


def decorator_names(node: ast.AST) -> list[str]:
    """The last name of each decorator: `setter` for `@size.setter`."""
    called = (
        each.func if isinstance(each, ast.Call) else each for each in getattr(node, "decorator_list", ())
    )
    return [getattr(each, "attr", None) or getattr(each, "id", "") for each in called]


def find_scope(document: Document, scope: str) -> list[Slot]:
    """Every definition at that path: overloads and a property's accessors share one."""
    owners: list[Slot | None] = [None]
    found: list[Slot] = []
    for step in scope.split("."):
        name, _, decorator = step.partition("@")
        found = [
            slot
            for owner in owners
            for slot in definitions(document.tree if owner is None else owner.node, owner)
            if slot.node.name == name and (not decorator or decorator in decorator_names(slot.node))
        ]
        owners = [*found]
    return found


def scope_of(slot: Slot | None) -> str:
    """The narrowest `in` that holds this statement. Empty at the top of the file."""
    if slot is None:
        return ""
    outer = scope_of(slot.parent)
    if not isinstance(slot.node, DEFINITIONS):
        return outer
    step = slot.node.name
    namesakes = [node for node in slot.block if node is not slot.node and getattr(node, "name", "") == step]
    if namesakes:
        shared = {name for node in namesakes for name in decorator_names(node)}
        step += next((f"@{name}" for name in decorator_names(slot.node) if name and name not in shared), "")
    return f"{outer}.{step}" if outer else step


def slot_at(document: Document, offset: int) -> Slot | None:
    """The innermost statement that holds `offset`."""
    found: Slot | None = None
    while True:
        children = child_slots(document.tree if found is None else found.node, found)
        inner = next((s for s in children if document.start(s.node) <= offset < document.end(s.node)), None)
        if inner is None:
            return found
        found = inner
