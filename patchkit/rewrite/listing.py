"""The text of a comma-separated list, split so that entries can be rearranged with their comments."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from patchkit.rewrite.document import Document
from patchkit.rewrite.lexing import closing_bracket, indent_at, reindent, tokens, with_newlines
from patchkit.rewrite.shape import DEFINITIONS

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

    @property
    def is_spread(self) -> bool:
        return any("\n" in entry.before for entry in self.entries)


def list_span(document: Document, node: ast.AST) -> tuple[int, int, bool]:
    """Where the node's entries stand, and whether brackets enclose them."""
    text, start, end = document.text, document.keyword_start(node), document.end(node)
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
    return split(text, bracketed)


def entry_spans(text: str, start: int, end: int) -> list[list[int]]:
    """For each entry between these offsets: its code's start and end, and the end of its comma."""
    spans: list[list[int]] = []
    depth = lambdas = 0
    expecting, is_generator = True, False
    for token in tokens(text, start, end):
        if token.lastgroup == "comment" or token[0] == "\\":
            continue
        if depth == 0:
            is_generator |= token[0] == "for"
            lambdas += (token[0] == "lambda") - (token[0] == ":" and lambdas > 0)
            if token[0] == "," and not lambdas and not is_generator:
                spans[-1][2], expecting = token.end(), True
                continue
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if expecting:
            spans.append([token.start(), 0, 0])
        spans[-1][1:], expecting = [token.end()] * 2, False
    return spans


def split(text: str, bracketed: bool) -> Listing:
    spans = entry_spans(text, 0, len(text))
    # A sole generator argument borrows the call's brackets: a comma after it would not end it.
    is_generator = len(spans) == 1 and len(entry_spans(text[: spans[0][1]] + ",x", 0, len(text) + 2)) == 1
    entries, copied = [], 0
    for start, end, comma in spans:
        comment = _TRAILING_COMMENT.match(text, comma)
        before_comma = "".join(_TRAILING_COMMENT.findall(text, end, comma))
        code = f"({text[start:end]})" if is_generator else text[start:end]
        entries.append(Entry(text[copied:start], code, before_comma + (comment[0] if comment else "")))
        copied = comment.end() if comment else comma
    return Listing(entries, text[copied:], bool(spans) and spans[-1][2] > spans[-1][1], bracketed)


def join(entries: Sequence[Entry], like: Listing, indent: str, *, is_tuple: bool) -> str:
    """The text of these entries, laid out as the list `like` is, on a line with this indentation."""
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
