"""The smallest parts in which two versions of one statement differ, outside their blocks."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from patchkit.author.alignment import Segment, align_entries, blocks_of, contains, key_of, label_of, likeness
from patchkit.rewrite.shape import DEFINITIONS, fields, listed, separator_of

Address = tuple[
    tuple[int, int | None], ...
]  # At each step: the number of a field, and an index if that is a list.


class Difference(NamedTuple):
    """`old` became `new`: whole, or just the `entries` of their lists."""

    address: Address
    old: Any
    new: Any
    entries: Segment | None = None


def follow(statement: ast.AST, address: Address) -> list[Any]:
    """The nodes from the statement down to the address."""
    chain: list[Any] = [statement]
    for field, index in address:
        value = fields(chain[-1])[field]
        chain.append(value if index is None else value[index])
    return chain


def adds_in_any_order(chain: list[Any], difference: Difference) -> bool:
    """Whether the new entries mean the same wherever the others come to stand. `chain` leads to the list."""
    assert difference.entries is not None
    node, parent = chain[-1], chain[-2] if len(chain) > 1 else None
    if isinstance(node, ast.Tuple):
        is_type_test = isinstance(parent, ast.Call) and getattr(parent.func, "id", "") in (
            "isinstance",
            "issubclass",
        )
        is_membership = isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.In | ast.NotIn)
        return is_type_test or is_membership
    added = (listed(difference.new) or [])[difference.entries.new.start : difference.entries.new.stop]
    if isinstance(node, ast.List):  # Of things, not of sizes or indexes.
        return all(
            isinstance(e, ast.Attribute | ast.Tuple) or isinstance(getattr(e, "value", 0), str) for e in added
        )
    return isinstance(node, ast.Set | ast.ImportFrom) or all(
        isinstance(entry, ast.keyword) or getattr(entry, "key", None) or getattr(entry, "default", None)
        for entry in added
    )


def differences(old: ast.stmt, new: ast.stmt) -> list[Difference]:
    """The last is the statement itself if some of it cannot be put any smaller."""
    whole = Difference((), old, new)
    if (
        isinstance(old, ast.Expr)
        and isinstance(new, ast.Expr)
        and ast.Constant in (type(old.value), type(new.value))
    ):
        return [] if key_of(old) == key_of(new) else [whole]
    if type(old) is not type(new):
        return [whole]
    found, complete = _in_fields(old, new, ())
    if [address for address, _ in blocks_of(old)] != [address for address, _ in blocks_of(new)]:
        return [*found, whole]
    return found if complete else [*found, whole] if isinstance(old, DEFINITIONS) else [whole]


def same_kind(old: Any, new: Any) -> bool:
    return type(old) is type(new) and separator_of(old) == separator_of(new)


def _between(old: Any, new: Any, address: Address) -> list[Difference] | None:
    """None if they differ, but not in a way that an expression or an entry can express."""
    if not isinstance(old, ast.AST) or not isinstance(new, ast.AST):
        return [] if key_of(old) == key_of(new) else None
    if same_kind(old, new) and not isinstance(old, ast.JoinedStr):
        found, complete = _in_fields(old, new, address)
        if complete and not (len(found) > 1 and (_are_unrelated(old, new) or _one_wraps_other(old, new))):
            return found
    elif key_of(old) == key_of(new):
        return []
    can_stand_alone = all(
        isinstance(n, ast.expr) and not isinstance(n, ast.Starred | ast.Slice) for n in (old, new)
    )
    return [Difference(address, old, new)] if can_stand_alone else None


def _are_unrelated(old: ast.AST, new: ast.AST) -> bool:
    same_callee = (
        isinstance(old, ast.Call) and isinstance(new, ast.Call) and key_of(old.func) == key_of(new.func)
    )
    return isinstance(old, ast.expr) and not same_callee and likeness([old], [new]) < 0.5


def _one_wraps_other(old: ast.AST, new: ast.AST) -> bool:
    """`load(x).to(y)` is a call too, but no version of `load(x)` with another callee and other arguments."""
    return isinstance(old, ast.Call) and (contains(new, old) or contains(old, new))


def _in_fields(old: Any, new: Any, address: Address) -> tuple[list[Difference], bool]:
    found: list[Difference] = []
    complete = True
    for number, (left, right) in enumerate(zip(fields(old), fields(new), strict=True)):
        parts: list[list[Difference] | None]
        if not isinstance(left, list):
            parts = [_between(left, right, (*address, (number, None)))]
        elif any(isinstance(each, ast.stmt) for each in (*left[:1], *right[:1])):
            continue
        elif number == entries_field(old):
            parts = [_in_entries(old, new, left, right, address, number)]
        elif len(left) == len(right):
            pairs = enumerate(zip(left, right, strict=True))
            parts = [_between(*pair, (*address, (number, index))) for index, pair in pairs]
        else:
            parts = [None]
        complete &= None not in parts
        found += (difference for part in parts for difference in part or ())
    return found, complete


def entries_field(node: ast.AST) -> int | None:
    """Which of the node's `fields` is its list of entries."""
    if listed(node) is None:
        return None
    return (
        2
        if isinstance(node, DEFINITIONS)
        else 1
        if isinstance(node, ast.Call | ast.ImportFrom | ast.BoolOp)
        else 0
    )


def _in_entries(
    old: Any, new: Any, left: list[Any], right: list[Any], address: Address, field: int
) -> list[Difference] | None:
    if isinstance(old, ast.ClassDef) and bool(left) != bool(right):
        return None
    found = []
    for segment in align_entries(left, right):
        inner = None
        if len(segment.old) == len(segment.new) == 1:
            before, after = left[segment.old[0]], right[segment.new[0]]
            if segment.paired or label_of(before) is label_of(after) is None:
                inner = _between(before, after, (*address, (field, segment.old[0])))
        found += [Difference(address, old, new, segment)] if inner is None else inner
    return found
