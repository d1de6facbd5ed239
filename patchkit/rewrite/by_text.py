"""Carry out an edit whose anchor is `find-text`. Only line endings may differ."""

import re
from itertools import takewhile

from patchkit.rewrite.document import Document, Splice, is_python
from patchkit.rewrite.edit import INSERT_AFTER, INSERT_BEFORE, REPLACE, Edit
from patchkit.rewrite.failure import Ambiguous, Drifted
from patchkit.rewrite.lexing import (
    NEWLINE,
    line_start,
    newline_at,
    next_line,
    with_newlines,
    without_comments,
)
from patchkit.rewrite.search import scope_slots


def find_text(document: Document, text: str, scope: str = "") -> list[tuple[int, int]]:
    """The span of each occurrence, overlapping ones included."""
    whole = document.text
    regions = [(0, len(whole))]
    if scope:
        nodes = [slot.node for slot in scope_slots(document, scope)]
        regions = [(line_start(whole, document.start(n)), next_line(whole, document.end(n))) for n in nodes]
    lines = map(re.escape, NEWLINE.split(text))
    literal = re.compile(r"(?:\r\n|(?<!\r)\n)".join(lines))
    spans = []
    for start, end in regions:
        while found := literal.search(whole, start, end):
            spans.append(found.span())
            start = found.start() + 1
    return spans


def _result(edit: Edit) -> str:
    return {INSERT_BEFORE: edit.value + edit.find, INSERT_AFTER: edit.find + edit.value}.get(
        edit.action, edit.value
    )


def changes_only_comments(edit: Edit) -> bool:
    old, new = NEWLINE.split(edit.find), NEWLINE.split(_result(edit))
    # The lines that it only repeats may close a string, which would read as opening one.
    same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))
    return (
        edit.by_text
        and is_python(edit.file)
        and code_lines("\n".join(old[same:])) == code_lines("\n".join(new[same:]))
    )


def code_lines(text: str) -> list[str]:
    """The lines that hold code, without their comments."""
    return [line.rstrip() for line in NEWLINE.split(without_comments(text)) if line.strip()]


def rewrite_by_text(document: Document, edit: Edit) -> Document | None:
    """None if the edit's result is already there."""
    anchor, new = with_newlines(edit.find), with_newlines(edit.value)
    matches = find_text(document, anchor, edit.scope)
    result = with_newlines(_result(edit))
    if result not in anchor and not re.fullmatch(r"\s*\w*\s*", result):
        results = find_text(document, result, edit.scope)
        if len(results) == 1 and all(
            results[0][0] <= start and end <= results[0][1] for start, end in matches
        ):
            return None
    if not matches:
        raise Drifted("the anchor's text is gone")
    if len(matches) > 1:
        raise Ambiguous([start for start, _ in matches])
    start, end = matches[0]
    span = {REPLACE: (start, end), INSERT_BEFORE: (start, start), INSERT_AFTER: (end, end)}[edit.action]
    return document.spliced(Splice(*span, with_newlines(new, newline_at(document.text, start))))
