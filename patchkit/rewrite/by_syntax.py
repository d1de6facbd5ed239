"""Carry out an edit whose anchor is `find`."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from patchkit.rewrite.compare import Comparison, nodes_of
from patchkit.rewrite.document import Document
from patchkit.rewrite.edit import INSERT_AFTER, INSERT_BEFORE, REPLACE, Edit, Rewrite, rewrite_of
from patchkit.rewrite.failure import Ambiguous, Drifted, Parted, Unwritable
from patchkit.rewrite.lexing import comments, line_number
from patchkit.rewrite.pattern import Pattern
from patchkit.rewrite.place import Folded, replace_expression, write_statements
from patchkit.rewrite.search import Match, search
from patchkit.rewrite.shape import Run, shape_of


class Rewritten(NamedTuple):
    document: Document
    discarded: Any = None  # The captured code that the new code does not use again.


def rewrite_by_syntax(document: Document, edit: Edit) -> Rewritten | None:
    """None if the edit's result is already there."""
    rewrite = rewrite_of(edit.find, edit.action, edit.value)
    matches = search(document, rewrite.anchor, edit.scope)
    if edit.action == REPLACE:
        if _is_replaced(document, edit.scope, rewrite, matches):
            return None
    elif any(_is_inserted(document, edit.action, rewrite.new, match, matches) for match in matches):
        return None
    if not matches:
        raise Drifted("the anchor is gone")
    if len(matches) > 1:
        raise Ambiguous([match.start for match in matches])
    match = matches[0]
    try:
        if edit.action != REPLACE:
            _check_neighbours(document, edit, match)
            return Rewritten(_insert(document, match, edit.action, rewrite.new))
        reused = {name.lstrip("$") for name in rewrite.new.variables}
        unused = [capture for name, capture in match.captures.items() if name not in reused]
        return Rewritten(_replace(document, match, rewrite), [shape_of(nodes_of(each)) for each in unused])
    except Folded as folded:
        return rewrite_by_syntax(folded.unfolded, edit)


def _check_neighbours(document: Document, edit: Edit, match: Match) -> None:
    """If one was moved or put under a condition, either might be the wrong one to follow."""
    for other in edit.other_neighbours:
        found = search(document, rewrite_of(other.find, other.action, other.value).anchor, other.scope)
        if len(found) == 1:
            above, below = (match, found[0]) if edit.action == INSERT_AFTER else (found[0], match)
            if above.slot.block is not below.slot.block or above.start > below.start:
                lines = " and ".join(str(line_number(document.text, each.start)) for each in (above, below))
                raise Parted(f"the new code's two neighbours have moved apart, to lines {lines}")
            return


def _replace(document: Document, match: Match, rewrite: Rewrite) -> Document:
    new = rewrite.new
    if match.expression is not None and new.expression is not None:
        if not (match.is_whole_statement and comments(new.document.text)):
            return replace_expression(document, match, new)
    elif not match.is_whole_statement:
        raise Unwritable(
            "the anchor is only a part of a statement, so `replace` must be one expression. "
            "To write statements, anchor on the whole statement"
        )
    slot = match.slot.moved(rewrite.kept_before)
    count = match.length - rewrite.kept_before - rewrite.kept_after
    if count:
        return write_statements(document, match, slot, count, "over", rewrite.core)
    if rewrite.kept_before:
        return write_statements(document, match, slot.moved(-1), 1, "after", rewrite.core)
    return write_statements(document, match, slot, 1, "before", rewrite.core)


def _insert(document: Document, match: Match, action: str, new: Pattern) -> Document:
    statement = match.slot.node
    if not match.is_whole_statement:
        is_header = not isinstance(statement, ast.stmt) or (
            hasattr(statement, "body") and action == INSERT_AFTER
        )
        is_nested = not any(child is match.expression for child in ast.iter_child_nodes(statement))
        if is_header or (is_nested and new.expression is not None):
            raise Unwritable(
                "the anchor is only a part of a statement, so it is unclear where the new code goes. "
                "Anchor on the whole statement or, to add to a list, `replace` it with the help of $$$"
            )
    if not new.document.text:
        return document
    return write_statements(document, match, match.slot, match.length, action.removeprefix("insert-"), new)


def _is_inserted(document: Document, action: str, new: Pattern, match: Match, matches: list[Match]) -> bool:
    """Whether the new code stands beside this match, and holds any other match."""
    slot = match.slot
    if not new.statements:
        beside = slot.moved(-1 if action == INSERT_BEFORE else match.length)
        inside = 0 <= beside.position < len(slot.block)
        if action == INSERT_BEFORE:
            gap = document.text[document.end(beside.node) if inside else 0 : match.start]
        else:
            gap = document.text[match.end : document.start(beside.node) if inside else None]
        return len(matches) == 1 and all(comment in gap for comment in comments(new.document.text))
    length = sum(len(match.captures[shape.name].nodes) if type(shape) is Run else 1 for shape in new.block)
    first = slot.position - length if action == INSERT_BEFORE else slot.position + match.length
    beside_nodes = slot.block[max(first, 0) : first + length]
    if (
        not length
        or len(beside_nodes) != length
        or not Comparison().fit(new.block, beside_nodes, match.captures)
    ):
        return False
    start, end = document.start(beside_nodes[0]), document.end(beside_nodes[-1])
    return all(other is match or start <= other.start < end for other in matches)


def _is_replaced(document: Document, scope: str, rewrite: Rewrite, matches: list[Match]) -> bool:
    anchor, new = rewrite.anchor, rewrite.new
    if not rewrite.result_is_proof:
        return False
    results = search(document, new, scope)
    if len(results) != 1:
        return False
    result = results[0]
    captured = [
        (document.start(node), document.end(node))
        for capture in result.captures.values()
        for node in nodes_of(capture)
        if hasattr(node, "lineno")
    ]

    def is_part_of_result(match: Match) -> bool:
        if (match.start, match.end) == (result.start, result.end):
            return new.weight > anchor.weight
        inside = result.start <= match.start and match.end <= result.end
        return inside and not any(start <= match.start and match.end <= end for start, end in captured)

    return all(map(is_part_of_result, matches)) and not any(
        search(document, blend, scope) for blend in rewrite.blends()
    )
