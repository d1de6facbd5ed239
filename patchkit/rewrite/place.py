"""Put new code at a match. Each result is parsed and compared with the tree that the edit means."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import Any

from patchkit.rewrite.compare import Captured, Comparison, same_code
from patchkit.rewrite.document import Document, Slot, Splice
from patchkit.rewrite.failure import Unwritable
from patchkit.rewrite.fill import Filler, count_expressions, is_block, lines_above
from patchkit.rewrite.lexing import (
    closing_bracket,
    comments,
    indent_at,
    line_end,
    line_number,
    line_start,
    newline_at,
    next_line,
    reindent,
    reindent_lines,
    tokens,
    with_newlines,
)
from patchkit.rewrite.pattern import Pattern, parse_pattern
from patchkit.rewrite.search import Match
from patchkit.rewrite.shape import RUN_PREFIX, shape_of

_WHOLE = -1
_SPREAD_IN_BRACKETS = re.compile(r"\(\n(?P<indent>[ \t]*)(?P<code>.*)\n\)", re.DOTALL)
_FIRST_INDENT = re.compile(r"^(?:def|class|if|try)\b[^\r\n]*:\s*?[\r\n]([ \t]+)\S", re.MULTILINE)


class Folded(Exception):
    """The statement shares a line or is an `elif`. Try again on this document, where it does not."""

    def __init__(self, unfolded: Document) -> None:
        self.unfolded = unfolded


def replace_expression(document: Document, match: Match, new: Pattern) -> Document:
    text, filler = document.text, Filler(document, match)
    indent = indent_at(text, match.start)
    template = new.document.text.strip()
    parts = list(tokens(template))
    ends_line = not text[match.end : line_end(text, match.end)].strip()
    needs_own_lines = parts[0].lastgroup == "comment" or (parts[-1].lastgroup == "comment" and not ends_line)

    def attempt(bracketed: set[int]) -> Document | None:
        code = filler.fill(template, bracketed)
        # An expression that starts its line stands in brackets already, and needs no second pair.
        spread = _SPREAD_IN_BRACKETS.fullmatch(code)
        starts_line = not text[line_start(text, match.start) : match.start].strip()
        if spread and starts_line and ends_line and closing_bracket(code, 0) == len(code) - 1:
            bare = placed(reindent(spread["code"], spread["indent"], ""))
            if bare:
                return bare
        if needs_own_lines or (_WHOLE in bracketed and parts[-1].lastgroup == "comment"):
            code = f"(\n{reindent_lines(code, '', _indent_unit(document, match.slot))}\n)"
        elif _WHOLE in bracketed or _only_newer_pythons_take_it_bare(new, match):
            code = f"({code})"
        return placed(code)

    def placed(code: str) -> Document | None:
        code = with_newlines(reindent(code, "", indent), newline_at(text, match.start))
        graft = document.grafted(Splice(match.start, match.end, code), match.slot)
        if graft is None:
            return None
        expected = shape_of(graft.old, lambda node: new.expression if node is match.expression else None)
        if isinstance(match.slot.node, ast.Expr) and match.is_whole_statement:
            expected = shape_of(graft.old, lambda node: new.block[0] if node is match.slot.node else None)
        return graft.document if Comparison(of_result=True).fit(expected, graft.new, match.captures) else None

    return _with_fewest_brackets(attempt, set(range(count_expressions(template))))


def _only_newer_pythons_take_it_bare(new: Pattern, match: Match) -> bool:
    """`except A, B:` needs 3.14 and `x[*a, b]` 3.11, and the target's Python may be older than this one."""
    node = getattr(new.statements[0], "value", None)
    if not isinstance(node, ast.Tuple):
        return False
    code = new.document.source(node)
    is_bare = not code.startswith("(") or closing_bracket(code, 0) < len(code) - 1
    is_starred = any(isinstance(each, ast.Starred) for each in node.elts)
    return is_bare and (is_starred or isinstance(match.slot.node, ast.ExceptHandler))


def write_statements(
    document: Document, match: Match, slot: Slot, count: int, where: str, new: Pattern
) -> Document:
    """Write `new` "before", "after" or "over" `count` statements from `slot` on."""
    new = _laid_out(document, match, slot, new)
    start = slot.position + (count if where == "after" else 0)
    stop = slot.position + (0 if where == "before" else count)
    emptied = stop - start == len(slot.block) and slot.parent is not None and not document.is_elif(slot)
    if emptied and not new.statements:
        new = parse_pattern(f"{new.document.text}\npass".lstrip("\n"))
    filler = Filler(document, match)

    def changed_block(value: Any) -> list[Any] | None:
        return (
            [*shape_of(value[:start]), *new.block, *shape_of(value[stop:])] if value is slot.block else None
        )

    def attempt(bracketed: set[int]) -> Document | None:
        code = filler.fill(new.document.text, bracketed)
        splice = _statement_splice(document, slot, count, where, code, new, filler.took_last_comment)
        graft = document.grafted(splice, slot, count)
        if graft is None:
            return None
        expected: Any
        if graft.old[0] is slot.node and len(graft.old) == count:
            kept = [] if where == "over" else shape_of(graft.old)
            expected = [*kept, *new.block] if where == "after" else [*new.block, *kept]
        else:
            expected = (
                changed_block(slot.block) if slot.parent is None else shape_of(graft.old, changed_block)
            )
        return graft.document if Comparison(of_result=True).fit(expected, graft.new, match.captures) else None

    return _with_fewest_brackets(attempt, set(range(count_expressions(new.document.text))))


def _with_fewest_brackets(attempt: Callable[[set[int]], Document | None], uses: set[int]) -> Document:
    """Python's own parser decides on precedence: brackets stay only where the tree would be wrong without."""
    for bracketed in (set(), {_WHOLE}, uses, uses | {_WHOLE}):
        if result := attempt(bracketed):
            for use in sorted(bracketed & uses):
                if lighter := attempt(bracketed - {use}):
                    bracketed, result = bracketed - {use}, lighter
            return result
    raise Unwritable("the new code is not valid in the anchor's place, or would mean something else there")


def _indent_unit(document: Document, slot: Slot) -> str:
    text = document.text
    while slot.parent is not None:
        inner, outer = (indent_at(text, document.start(each.node)) for each in (slot, slot.parent))
        if len(inner) > len(outer) and document.starts_line(slot.node):
            return inner[len(outer) :]
        slot = slot.parent
    first = _FIRST_INDENT.search(text)
    return first[1] if first else "    "


def _laid_out(document: Document, match: Match, slot: Slot, new: Pattern) -> Pattern:
    has_blocks = any(hasattr(node, "body") or isinstance(node, ast.Match) for node in new.statements)
    runs = {name: run for name, run in match.captures.items() if isinstance(run, Captured) and is_block(run)}
    if not has_blocks and not (runs and RUN_PREFIX in new.document.text):
        return new
    from patchkit.rewrite.blocks import lay_out

    empty = [name for name, run in runs.items() if not run.nodes]
    return Pattern(Document(lay_out(new.document.text, _indent_unit(document, slot), empty)), new.variables)


def _statement_splice(
    document: Document, slot: Slot, count: int, where: str, code: str, new: Pattern, took_last_comment: bool
) -> Splice:
    text = document.text
    start, end = document.start(slot.node), document.end(slot.moved(count - 1).node)
    indent, newline = indent_at(text, start), newline_at(text, start)
    if not document.owns_lines(slot, count):
        only = new.statements[0] if len(new.statements) == 1 and where == "over" else None
        if document.is_elif(slot) and where == "over" and not code:
            return Splice(line_start(text, start), next_line(text, end), "")
        if document.is_elif(slot) and isinstance(only, ast.If):
            at = next(token.start() for token in tokens(code) if token[0] == "if")
            code = f"{code[:at]}el{code[at:]}"
        elif (
            document.is_elif(slot) or only is None or hasattr(only, "body") or "\n" in code or comments(code)
        ):
            raise Folded(_unfolded(document, slot, count))
        else:
            return Splice(start, end, code)

    lines = with_newlines(reindent_lines(code, "", indent), newline)
    if where == "after":
        at = line_end(text, end)
        return Splice(at, at, newline + lines)
    if where == "before":
        # Comments just above a statement belong to it, unless they head the file.
        floor = document.end(slot.moved(-1).node) if slot.position else 0
        at = lines_above(text, start, floor, blank=False) or line_start(text, start)
        return Splice(at, at, lines + newline)
    rest = "" if took_last_comment else text[end : line_end(text, end)].lstrip(";")
    if code:
        body = lines.rstrip("\r\n")
        return Splice(line_start(text, start), line_end(text, end), body + rest + lines[len(body) :])
    if rest.strip():
        return Splice(start, line_end(text, end), rest.strip())
    return Splice(line_start(text, start), next_line(text, end), "")


def _unfolded(document: Document, slot: Slot, count: int) -> Document:
    from patchkit.rewrite.blocks import unfold

    text = document.text
    outer, length = document.enclosing_lines(slot, count)
    start = line_start(text, document.start(outer.node))
    end = line_end(text, document.end(outer.moved(length - 1).node))
    last = slot.moved(count - 1).node
    folded = slot.node if document.is_elif(slot) or not document.starts_line(slot.node) else last
    code = with_newlines(text[start:end])
    line = line_number(text, document.start(folded)) - line_number(text, start) + 1
    header = "if 1:\n" if indent_at(text, start) else ""
    opened = unfold(header + code, line + bool(header), _indent_unit(document, slot)).removeprefix(header)
    graft = document.grafted(
        Splice(start, end, with_newlines(opened, newline_at(text, start))), outer, length
    )
    if graft is None or opened == code or not same_code(graft.old, graft.new):
        raise Unwritable("the anchor shares its line in a way that cannot be opened up. Use find-text")
    return graft.document
