"""Which statement or list entry of one version corresponds to which of another."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from patchkit.rewrite.document import BLOCK_FIELDS, Document, Slot
from patchkit.rewrite.shape import DEFINITIONS, Pair, Parameter, fields

_MOST_COMPARISONS = 40_000
_ALIKE = 0.5


class Segment(NamedTuple):
    """`old` became `new`. If `paired`, each is one element and the two are versions of one thing."""

    old: range
    new: range
    paired: bool


def key_of(value: Any) -> Hashable:
    """Equal for equal code, exactly: unlike an anchor, it tells docstrings apart by their white space."""
    if isinstance(value, list):
        return tuple(map(key_of, value))
    if isinstance(value, ast.Expr):
        return ast.Expr, key_of(value.value)
    if isinstance(value, ast.AST):
        return type(value), *map(key_of, fields(value))
    hashable: Hashable = value
    return hashable


def contains(outer: ast.AST, inner: ast.AST) -> bool:
    return key_of(inner) in (key_of(node) for node in ast.walk(outer) if type(node) is type(inner))


def same_statement(old: Document, left: ast.AST, new: Document, right: ast.AST) -> bool:
    return old.source(left) == new.source(right) or key_of(left) == key_of(right)


def blocks_of(node: ast.AST) -> Iterator[tuple[tuple[Any, ...], list[ast.stmt]]]:
    """Each block of a statement, with its address: a field, or a clause's field, number and field."""
    for field in BLOCK_FIELDS:
        block = getattr(node, field, None) if isinstance(node, ast.stmt) else None
        if block and field in ("handlers", "cases"):
            yield from (((field, number, "body"), clause.body) for number, clause in enumerate(block))
        elif block:
            yield (field,), block


def first_slot(statement: Slot, address: tuple[Any, ...]) -> Slot:
    """The start of the statement's block at that address."""
    owner = Slot(statement, statement.node, *address[:2]) if len(address) > 1 else statement
    return Slot(owner, owner.node, address[-1], 0)


def _words(nodes: Sequence[Any]) -> Counter[Hashable]:
    words: Counter[Hashable] = Counter()
    for node in (inner for root in nodes for inner in ast.walk(root)):
        if isinstance(node, ast.Constant):
            words.update(node.value.split() if isinstance(node.value, str) else [repr(node.value)])
        elif name := next(
            filter(None, (getattr(node, key, None) for key in ("id", "attr", "name", "arg"))), None
        ):
            words[name] += isinstance(name, str) and name != "self"
    return +words


def _overlap(left: Counter[Hashable], right: Counter[Hashable]) -> float:
    total = left.total() + right.total()
    return 2 * (left & right).total() / total if total else 1.0


def likeness(left: Sequence[Any], right: Sequence[Any]) -> float:
    return _overlap(_words(left), _words(right))


def label_of(node: Any) -> Hashable:
    """What names a statement or an entry whatever its value; None if nothing does."""
    if isinstance(node, DEFINITIONS):
        return node.name
    if isinstance(node, ast.keyword):
        return node.arg
    if isinstance(node, Parameter):
        return node.arg.arg if node.arg else node.prefix
    if isinstance(node, ast.ImportFrom):
        return node.level, node.module
    if isinstance(node, ast.Expr | ast.Return) and node.value:
        is_text = isinstance(node.value, ast.Constant) and isinstance(node, ast.Expr)
        return (
            "docstring" if is_text else key_of(node.value.func) if isinstance(node.value, ast.Call) else None
        )
    parts = (getattr(node, field, None) for field in ("targets", "target", "test", "items", "key"))
    return key_of(next(filter(None, parts), None))


class _Profile(NamedTuple):
    node: Any
    label: Hashable
    words: Counter[Hashable]
    body: Counter[Hashable]
    inner: set[Any]  # The labels of the statements in its blocks.


def _profile(node: Any) -> _Profile:
    blocks = [block for _, block in blocks_of(node)]
    inner = {(type(each), label_of(each)) for block in blocks for each in block}
    return _Profile(node, label_of(node), _words([node]), _words(blocks[0] if blocks else []), inner)


def _score(old: _Profile, new: _Profile) -> float:
    """Above 0 if the two may be versions of one thing."""
    kind = type(old.node)
    if kind is not type(new.node):
        return 0
    alike = _overlap(old.words, new.words)
    if old.label is not None and old.label == new.label:
        return 1 + alike
    if isinstance(old.node, ast.keyword | Pair | Parameter | ast.alias | ast.ImportFrom):
        return alike if isinstance(old.node, ast.ImportFrom) and alike >= _ALIKE else 0
    if not old.inner:
        return alike if alike >= _ALIKE else 0
    # One of them wraps the other: that is a new statement, not a changed one.
    if old.label is not None and ((kind, old.label) in new.inner or (kind, new.label) in old.inner):
        return 0
    return alike if _overlap(old.body, new.body) >= (0.8 if kind in DEFINITIONS else _ALIKE) else 0


def _similar_pairs(old: Sequence[Any], new: Sequence[Any]) -> list[tuple[int, int]]:
    """The pairs, in order, with the highest total score."""
    if not old or not new:
        return []
    if len(old) * len(new) > _MOST_COMPARISONS:
        return _equal_pairs(*([(type(n), label_of(n) or id(n)) for n in side] for side in (old, new)))
    olds, news = [*map(_profile, old)], [*map(_profile, new)]
    Best = tuple[float, tuple[tuple[int, int], ...]]
    row: list[Best] = [(0, ())] * (len(new) + 1)
    for i, left in enumerate(olds):
        previous, row = row, row[:1]
        for j, right in enumerate(news):
            choices = [previous[j + 1], row[j]]
            if score := _score(left, right):
                choices.append((previous[j][0] + score, (*previous[j][1], (i, j))))
            row.append(max(choices, key=lambda choice: choice[0]))
    return list(row[-1][1])


def _equal_pairs(old: Sequence[Any], new: Sequence[Any]) -> list[tuple[int, int]]:
    runs = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    return [(i + offset, j + offset) for i, j, size in runs for offset in range(size)]


Pairing = Callable[[Sequence[Any], Sequence[Any]], list[tuple[int, int]]]


def _segments(old: Sequence[Any], new: Sequence[Any], pairings: Sequence[Pairing]) -> list[Segment]:
    """Each pairing works on what the ones before it left over."""
    segments = [Segment(range(len(old)), range(len(new)), False)]
    for pairing in pairings:
        finer: list[Segment] = []
        for segment in segments:
            (i, stop), (j, new_stop) = ((side.start, side.stop) for side in segment[:2])
            is_open = not segment.paired and segment.old and segment.new
            for a, b in pairing(old[i:stop], new[j:new_stop]) if is_open else ():
                a, b = a + segment.old.start, b + segment.new.start
                finer += [
                    Segment(range(i, a), range(j, b), False),
                    Segment(range(a, a + 1), range(b, b + 1), True),
                ]
                i, j = a + 1, b + 1
            finer.append(Segment(range(i, stop), range(j, new_stop), segment.paired))
        segments = [segment for segment in finer if segment.old or segment.new]
    return segments


def _by_key(old: Sequence[Any], new: Sequence[Any]) -> list[tuple[int, int]]:
    return _equal_pairs([*map(key_of, old)], [*map(key_of, new)])


def align_entries(old: Sequence[Any], new: Sequence[Any]) -> list[Segment]:
    return _segments(old, new, [_by_key, _similar_pairs])


def align_statements(
    old: Document, left: Sequence[Any], new: Document, right: Sequence[Any]
) -> list[Segment]:
    def by_name_or_text(olds: Sequence[Any], news: Sequence[Any]) -> list[tuple[int, int]]:
        """Spares walking the trees of a file's unchanged parts."""
        sides = ((old, olds), (new, news))
        return _equal_pairs(*([_name_or_text(document, node) for node in nodes] for document, nodes in sides))

    return _segments(left, right, [by_name_or_text, _by_key, _similar_pairs])


def _name_or_text(document: Document, node: Any) -> Any:
    return (type(node), node.name) if isinstance(node, DEFINITIONS) else document.source(node)
