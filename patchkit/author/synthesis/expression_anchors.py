"""Candidate edits for a change within a statement: the changed part, then ever more around it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from patchkit.author.differences import Difference, adds_in_any_order, entries_field, follow
from patchkit.author.synthesis.spelling import (
    Hole,
    Names,
    argument_holes,
    list_hole,
    named,
    shared_holes,
    sketch,
    spell,
)
from patchkit.author.synthesis.statement_anchors import Candidate, with_context
from patchkit.rewrite.document import Document, Slot, Splice
from patchkit.rewrite.lexing import breaks_line, reindent, reindent_lines
from patchkit.rewrite.listing import entry_spans, in_brackets, list_span, listing_of
from patchkit.rewrite.shape import FUNCTIONS, listed, separator_of

_PREVIOUS, _NEXT, _END = "previous", "next", "end"  # What new entries of a list are anchored on.
_SHORT_LIST = 3
_LINE_WIDTH = 80
_BINDS_TIGHTLY = (
    ast.Name,
    ast.Constant,
    ast.Attribute,
    ast.Call,
    ast.Subscript,
    ast.List,
    ast.Dict,
    ast.JoinedStr,
)


class _Part(NamedTuple):
    """A stretch of the statement, as the anchor spells it and as the new code does."""

    start: int
    end: int
    find: str
    code: str


def changes_within(
    old: Document, slot: Slot, goal: Document, difference: Difference
) -> list[Iterator[Candidate]]:
    """Independent ways to make the change. Each gives its candidates in order of preference."""
    writer = _Writer(old, slot, goal, difference)
    segment = difference.entries
    if segment is None or segment.old:
        return [writer.candidates("")]
    at, count = segment.old.start, len(listed(difference.old) or ())
    sides = [_PREVIOUS] * (at > 0) + [_NEXT] * (at < count)
    is_unordered = adds_in_any_order(writer.chain, difference)
    if not count or (is_unordered and at == count and isinstance(difference.old, ast.Call | ast.ImportFrom)):
        sides = [_END]
    elif is_unordered and (at == count or isinstance(difference.old, ast.Call | ast.ImportFrom)):
        sides.append(_END)
    if not count and isinstance(difference.old, ast.Tuple | ast.List):
        sides = ["", _END] if is_unordered else [""]
    if count and _is_short_sequence(difference.old) and sides != [_END]:
        sides = ["", *sides] if is_unordered or isinstance(difference.old, ast.Call) else [""]
    return [writer.candidates(side) for side in sides]


class _Writer:
    def __init__(self, old: Document, slot: Slot, goal: Document, difference: Difference) -> None:
        self.old, self.slot, self.goal, self.difference = old, slot, goal, difference
        self.chain = follow(slot.node, difference.address)

    def candidates(self, side: str) -> Iterator[Candidate]:
        statements = []
        for loose in (True, False):
            names = Names()
            for node, part in self._outwards(side, names, loose):
                if node is self.slot.node:
                    statements.append(
                        with_context(self.old, Candidate(self.slot, 1, part.find, part.code), names)
                    )
                    yield next(statements[-1])
                elif isinstance(node, ast.expr):
                    find, code = (
                        in_brackets(text) if breaks_line(text) else text for text in (part.find, part.code)
                    )
                    yield Candidate(self.slot, 1, find, code, expression=node)
        for rest in statements:
            yield from rest

    def _outwards(self, side: str, names: Names, loose: bool) -> Iterator[tuple[Any, _Part]]:
        old, changed = self.old, self.chain[-1]
        if self.difference.entries:
            part = self._whole(changed, self._entries(side, names, loose), names, loose)
            yield changed, part
        else:
            part = self._expression(names, loose)
            yield changed, part
            part = self._bracketed(part)
        for depth in reversed(range(len(self.chain) - 1)):
            node, (field, index) = self.chain[depth], self.difference.address[depth]
            if index is not None and field == entries_field(node) and loose and not _is_short_sequence(node):
                start, end, _ = entry_spans(old, node)[index]
                if start <= part.start:  # Not so for a generator, which shares the call's brackets.
                    entry = _around(old, start, end, part)
                    part = self._listing(node, [entry.find], [entry.code], names, index, index + 1, loose)
            if isinstance(node, ast.expr | ast.stmt):
                part = self._whole(node, part, names, loose)
                yield node, part

    def _expression(self, names: Names, loose: bool) -> _Part:
        old, goal, before, after = self.old, self.goal, self.chain[-1], self.difference.new
        old_parts, new_parts = shared_holes(old, [before], goal, [after], names) if loose else ([], [])
        start, end = old.start(before), old.end(before)
        code = spell(goal, goal.start(after), goal.end(after), new_parts, comments=True)
        return _Part(start, end, spell(old, start, end, old_parts), code)

    def _bracketed(self, part: _Part) -> _Part:
        """Within a larger pattern the new expression needs the brackets that it has in the goal."""
        new = self.difference.new
        needs = breaks_line(part.code) or (
            not isinstance(new, _BINDS_TIGHTLY) and _stands_in_brackets(self.goal, new)
        )
        return (
            part._replace(code=in_brackets(part.code) if breaks_line(part.code) else f"({part.code})")
            if needs and not _stands_in_brackets(self.old, self.chain[-1])
            else part
        )

    def _whole(self, node: Any, inner: _Part, names: Names, loose: bool) -> _Part:
        old = self.old
        holes: list[Hole] = sketch(old, node) if isinstance(node, ast.stmt) else argument_holes(old, node)
        if not loose and not hasattr(node, "body"):
            holes = []
        if isinstance(node, ast.Call) and loose and not holes and inner.end <= old.end(node.func):
            holes = list_hole(old, node, "$$$ARGS")
        clear = [hole for hole in holes if hole.end < inner.start or inner.end < hole.start]
        return _around(old, old.start(node), old.end(node), inner, named(clear, names))

    def _entries(self, side: str, names: Names, loose: bool) -> _Part:
        old, node, segment = self.old, self.chain[-1], self.difference.entries
        assert segment is not None
        first, stop = segment.old.start - (side == _PREVIOUS), segment.old.stop + (side == _NEXT)
        spans, entries = entry_spans(old, node), listed(node) or []
        if not loose or (not side and _is_short_sequence(node)):
            first, stop, loose = 0, len(entries), False
        spelled = [
            spell(
                old,
                spans[n][0],
                spans[n][1],
                named(sketch(old, entries[n]), names) if n not in segment.old else (),
            )
            for n in range(first, stop)
        ]
        added = [
            "\n".join([*(line.strip() for line in entry.before.split("\n") if line.strip()), ""])
            + reindent(entry.code, entry.before.rpartition("\n")[2] * ("\n" in entry.before), "")
            + ("\0" + entry.comment if entry.comment else "")
            for entry in listing_of(self.goal, self.difference.new, "").entries[
                segment.new.start : segment.new.stop
            ]
        ]
        codes = [*spelled[: segment.old.start - first], *added, *spelled[segment.old.stop - first :]]
        return self._listing(node, spelled, codes, names, first, stop, loose)

    def _listing(
        self, node: Any, finds: list[str], codes: list[str], names: Names, first: int, stop: int, loose: bool
    ) -> _Part:
        """The node's list with only these entries spelled out. In one, `\\0` marks where its comma goes."""
        start, end, bracketed = list_span(self.old, node)
        is_closed = isinstance(node, FUNCTIONS) and any(text.startswith("**") for text in (*finds, *codes))
        head = [names("$$$BEFORE" if finds else "$$$OTHERS")] * loose
        tail = [names("$$$AFTER")] if loose and finds and not is_closed else []

        def text(entries: list[str]) -> str:
            entries = [*head, *entries, *tail]
            if isinstance(node, ast.BoolOp):
                return _chain(entries, separator_of(node), bracketed=bracketed)
            line = ", ".join(entries) + "," * (isinstance(node, ast.Tuple) and len(entries) == 1)
            if len(line) <= _LINE_WIDTH and "\n" not in line and "\0" not in line:
                return line
            lines = "".join(
                f"\n{entry.replace(chr(0), ',') if chr(0) in entry else entry + ','}" for entry in entries
            )
            spread = reindent_lines(lines, "", "    ") + "\n"
            return spread if bracketed else f"({spread})"

        return _Part(start, end, text(finds), text(codes))


def _chain(operands: list[str], operator: str, *, bracketed: bool) -> str:
    line = f" {operator} ".join(operands)
    if len(line) <= _LINE_WIDTH and "\n" not in line and "\0" not in line:
        return line
    lines = f"\n{operator} ".join(operands).replace("\0", "")
    return lines + "\n" * ("\0" in operands[-1]) if bracketed else in_brackets(lines)


def _around(old: Document, start: int, end: int, inner: _Part, others: list[Splice] | None = None) -> _Part:
    find, code = (
        spell(old, start, end, [*(others or ()), Splice(inner.start, inner.end, text)]) for text in inner[2:]
    )
    return _Part(start, end, find, code)


def _is_short_sequence(node: Any) -> bool:
    """Its entries are what identifies it, so they are spelled out."""
    if isinstance(node, ast.Call):
        return len(node.args) == 1 and not node.keywords
    return isinstance(node, ast.Tuple | ast.List | ast.Set) and len(node.elts) <= _SHORT_LIST


def _stands_in_brackets(document: Document, node: ast.AST) -> bool:
    start, end = document.start(node), document.end(node)
    before = document.text[max(start - 200, 0) : start].rstrip()
    is_call = before[-2:-1].isalnum() or before[-2:-1] in ("_", "]", ")")
    return before.endswith("(") and not is_call and document.text[end : end + 200].lstrip().startswith(")")
