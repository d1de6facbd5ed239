"""The text of a list or an and/or chain, split so that entries can be rearranged with their comments."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from patchkit.rewrite.document import Document
from patchkit.rewrite.lexing import (
    breaks_line,
    closing_bracket,
    comments,
    indent_at,
    reindent,
    tokens,
    with_newlines,
)
from patchkit.rewrite.shape import DEFINITIONS, separator_of

_TRAILING_COMMENT = re.compile(r"[ \t]*#[^\r\n]*")


class Entry(NamedTuple):
    before: str  # White space and comment lines.
    code: str
    comment: str  # On the entry's last line, with its leading spaces.


class Listing(NamedTuple):
    entries: list[Entry]
    closing: str  # White space and comment lines before the closing bracket.
    trailing_comma: bool
    bracketed: bool
    separator: str = ","

    @property
    def is_spread(self) -> bool:
        return any("\n" in entry.before for entry in self.entries)


def list_span(document: Document, node: ast.AST) -> tuple[int, int, bool]:
    """Where the node's entries stand, and whether brackets enclose them."""
    text, start, end = document.text, document.keyword_start(node), document.end(node)
    if isinstance(node, ast.BoolOp):
        return start, end, text[max(start - 200, 0) : start].rstrip().endswith(("(", "[", "{"))
    if isinstance(node, ast.Call):
        start = next(t.start() for t in tokens(text, document.end(node.func)) if t[0] == "(")
    elif isinstance(node, DEFINITIONS):
        start = next(t.start() for t in tokens(text, start) if t[0] in ("(", "[", ":"))
        if text[start] == "[":
            start = next(tokens(text, closing_bracket(text, start) + 1)).start()
        if text[start] == ":":
            return start, start, False
    elif isinstance(node, ast.Import | ast.ImportFrom):
        keyword = next(t for t in tokens(text, start) if t[0] == "import")
        start = next(t.start() for t in tokens(text, keyword.end()) if t[0] != "\\")
        if text[start] != "(":
            return start, end, False
    elif isinstance(node, ast.Tuple) and (text[start] != "(" or closing_bracket(text, start) != end - 1):
        return start, end, False
    return start + 1, closing_bracket(text, start), True


def listing_of(document: Document, node: ast.AST, indent: str) -> Listing:
    """The node's entries, as they would read in a list that opens on a line with this indentation."""
    start, end, bracketed = list_span(document, node)
    # With a stand-in for the closing bracket, whose line moves too.
    text = reindent(with_newlines(document.text[start:end]) + ")", indent_at(document.text, start), indent)[
        :-1
    ]
    separator = separator_of(node)
    return _split(text, bracketed) if separator == "," else _split_operands(text, bracketed, separator)


def entry_spans(document: Document, node: ast.AST) -> list[list[int]]:
    return _spans(document.text, *list_span(document, node)[:2], separator_of(node))


def _spans(text: str, start: int, end: int, separator: str = ",") -> list[list[int]]:
    """For each entry between these offsets: its code's start and end, and the end of its separator."""
    spans: list[list[int]] = []
    depth = lambdas = 0
    expecting, is_generator = True, False
    for token in tokens(text, start, end):
        if token.lastgroup == "comment" or token[0] == "\\":
            continue
        if depth == 0:
            is_generator |= token[0] == "for"
            lambdas += (token[0] == "lambda") - (token[0] == ":" and lambdas > 0)
            if token[0] == separator and not lambdas and not is_generator:
                spans[-1][2], expecting = token.end(), True
                continue
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if expecting:
            spans.append([token.start(), 0, 0])
        spans[-1][1:], expecting = [token.end()] * 2, False
    return spans


def _split(text: str, bracketed: bool) -> Listing:
    spans = _spans(text, 0, len(text))
    # A sole generator argument borrows the call's brackets: a comma after it would not end it.
    is_generator = len(spans) == 1 and len(_spans(text[: spans[0][1]] + ",x", 0, len(text) + 2)) == 1
    entries, copied = [], 0
    for start, end, comma in spans:
        comment = _TRAILING_COMMENT.match(text, comma)
        before_comma = "".join(_TRAILING_COMMENT.findall(text, end, comma))
        code = f"({text[start:end]})" if is_generator else text[start:end]
        entries.append(Entry(text[copied:start], code, before_comma + (comment[0] if comment else "")))
        copied = comment.end() if comment else comma
    return Listing(entries, text[copied:], bool(spans) and spans[-1][2] > spans[-1][1], bracketed)


def _split_operands(text: str, bracketed: bool, operator: str) -> Listing:
    spans = _spans(text, 0, len(text), operator)
    gaps = [
        text[end : stop - len(operator)].rstrip(" ") + text[stop:following]
        for (_, end, stop), (following, _, _) in pairwise(spans)
    ]
    trailing = [found[0] if (found := _TRAILING_COMMENT.match(gap)) else "" for gap in gaps]
    befores = [gap[len(comment) :] for gap, comment in zip(gaps, trailing, strict=True)]
    first = "\n" * any("\n" in before for before in befores)
    codes = (text[start:end] for start, end, _ in spans)
    return Listing([*map(Entry, [first, *befores], codes, [*trailing, ""])], "", False, bracketed, operator)


def _join_operands(entries: Sequence[Entry], like: Listing, indent: str) -> str:
    lines = [
        line
        for number, (before, code, comment) in enumerate(entries)
        for line in (*comments(before), f"{like.separator} " * bool(number) + code + comment)
    ]
    has_comments = any(entry.comment or "#" in entry.before for entry in entries)
    is_spread = has_comments or like.is_spread or any("\n" in entry.before for entry in entries)
    text = (f"\n{indent}" if is_spread else " ").join(lines)
    if (has_comments or breaks_line(text)) and not (like.bracketed or like.is_spread):
        return in_brackets(text, indent)
    return text + f"\n{indent}" * bool(entries and entries[-1].comment)


def in_brackets(code: str, indent: str = "") -> str:
    """An expression of several lines, laid out as formatters do on a line with this indentation."""
    inner = indent + "    "
    return f"(\n{inner}{reindent(code, indent, inner)}\n{indent})"


def join(entries: Sequence[Entry], like: Listing, indent: str, *, is_tuple: bool) -> str:
    """The text of these entries, laid out as the list `like` is, on a line with this indentation."""
    if like.separator != ",":
        return _join_operands(entries, like, indent)
    breaks = [entry.before.rpartition("\n")[2] for entry in (*like.entries, *entries) if "\n" in entry.before]
    line_break = "\n" + (breaks[0] if breaks else indent + "    ")
    one_per_line = like.is_spread and all("\n" in entry.before for entry in like.entries[1:])
    one_per_line &= len(like.entries) > 1 or like.trailing_comma
    opens_with_break = bool(like.entries) and "\n" in like.entries[0].before

    text, after_comment = "", False
    for number, (before, code, comment) in enumerate(entries, 1):
        if not like.bracketed:
            before, comment = " " * (number > 1), ""
        elif "#" not in before and (number == 1 or "\n" not in before):
            wants_break = opens_with_break if number == 1 else one_per_line or after_comment
            before = line_break if wants_break else " " * (number > 1)
            if wants_break and "\n" not in entries[number - 1].before:
                code = reindent(code, indent, line_break[1:])
        has_comma = number < len(entries) or like.trailing_comma or (is_tuple and len(entries) == 1)
        text += before + code + "," * has_comma + comment
        after_comment = bool(comment)
    if not entries and "#" not in like.closing:
        return ""
    return text + ("\n" + indent if after_comment and "\n" not in like.closing else like.closing)
