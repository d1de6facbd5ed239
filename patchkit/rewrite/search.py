"""Find every place where a pattern matches."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

from patchkit.rewrite.compare import Captures, Comparison
from patchkit.rewrite.document import BLOCK_FIELDS, Document, Slot, child_slots
from patchkit.rewrite.failure import Drifted
from patchkit.rewrite.pattern import Pattern
from patchkit.rewrite.scope import find_scope
from patchkit.rewrite.shape import Run

_STRINGS = (ast.JoinedStr, getattr(ast, "TemplateStr", ast.JoinedStr))


class Match(NamedTuple):
    """`length` statements from `slot` on, or an expression within the statement at `slot`."""

    slot: Slot
    length: int
    expression: ast.expr | None
    captures: Captures
    start: int
    end: int

    @property
    def is_whole_statement(self) -> bool:
        node = self.slot.node
        return self.expression is None or (isinstance(node, ast.Expr) and node.value is self.expression)


def scope_slots(document: Document, scope: str) -> list[Slot]:
    if not scope:
        return list(child_slots(document.tree, None))
    slots = find_scope(document, scope)
    if not slots:
        raise Drifted(f"the file has no `{scope}`")
    return slots


def own_expressions(statement: ast.AST) -> Iterator[ast.expr]:
    """Those in the statement itself, not in its blocks and not inside f-strings."""
    pending: list[Any] = []
    for name, value in ast.iter_fields(statement):
        if not isinstance(value, list):
            pending.append(value)
        elif name not in BLOCK_FIELDS:
            pending += value
    while pending:
        node = pending.pop()
        if isinstance(node, ast.expr):
            yield node
        if isinstance(node, ast.AST) and not isinstance(node, _STRINGS):
            pending += ast.iter_child_nodes(node)


def search(document: Document, pattern: Pattern, scope: str = "") -> list[Match]:
    comparison = Comparison()
    matches: list[Match] = []
    for slot in _candidates(document, pattern, scope_slots(document, scope)):
        if pattern.expression is not None:
            for node in own_expressions(slot.node):
                for captures in comparison.fit(pattern.expression, node, {}):
                    matches.append(Match(slot, 1, node, captures, document.start(node), document.end(node)))
        # A leading run reaches back to the start of its block, as a trailing one reaches its end.
        elif isinstance(slot.node, ast.stmt) and (slot.position == 0 or type(pattern.block[0]) is not Run):
            ways = comparison.fit_run(pattern.block, slot.block, slot.position, {}, slot.owner, to_end=False)
            for stop, captures in ways:
                span = document.start(slot.node), document.end(slot.block[stop - 1])
                matches.append(Match(slot, stop - slot.position, None, captures, *span))
    if scope and pattern.expression is None:
        spans = [(document.start(s.node), document.end(s.node)) for s in find_scope(document, scope)]
        matches = [m for m in matches if any(start <= m.start and m.end <= end for start, end in spans)]
    return sorted(matches, key=lambda match: match.start)


def _candidates(document: Document, pattern: Pattern, roots: list[Slot]) -> Iterator[Slot]:
    """The statements at which a match could start. Text search skips most of the tree."""
    if not roots:
        return
    start, end = document.start(roots[0].node), document.end(roots[-1].node)
    rarest = min(pattern.words, key=lambda word: document.text.count(word, start, end), default="")
    offsets = (
        [found.start() for found in re.compile(rarest).finditer(document.text, start, end)] if rarest else []
    )
    if rarest and not offsets:
        return

    def mentions(node: ast.AST) -> bool:
        if not rarest:
            return True
        index = bisect_left(offsets, document.start(node))
        return index < len(offsets) and offsets[index] < document.end(node)

    pending = list(roots)
    while pending:
        slot = pending.pop()
        if mentions(slot.node):
            yield slot
            pending += child_slots(slot.node, slot)
        elif len(pattern.statements) > 1:
            yield slot
