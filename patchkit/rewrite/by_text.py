"""Carry out an edit whose anchor is `find-text`. Only line endings may differ."""

import re

from patchkit.rewrite.document import Document, Splice
from patchkit.rewrite.edit import INSERT_AFTER, INSERT_BEFORE, REPLACE, Edit
from patchkit.rewrite.failure import Ambiguous, Drifted
from patchkit.rewrite.lexing import NEWLINE, line_start, newline_at, next_line, with_newlines
from patchkit.rewrite.search import scope_slots


def find_text(document: Document, text: str, scope: str = "") -> list[tuple[int, int]]:
    """The span of each occurrence, overlapping ones included."""
    whole = document.text
    regions = [(0, len(whole))]
    if scope:
        nodes = [slot.node for slot in scope_slots(document, scope)]
        regions = [(line_start(whole, document.start(n)), next_line(whole, document.end(n))) for n in nodes]
    literal = r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, NEWLINE.split(text))) if "\r" in whole else None
    spans = []
    for start, end in regions:
        while True:
            if literal is None:
                start = whole.find(text, start, end)
                span = (start, start + len(text)) if start >= 0 else None
            else:
                found = re.compile(literal).search(whole, start, end)
                span = found.span() if found else None
            if span is None:
                break
            spans.append(span)
            start = span[0] + 1
    return spans


def rewrite_by_text(document: Document, edit: Edit) -> Document | None:
    """None if the edit's result is already there."""
    anchor, new = with_newlines(edit.find), with_newlines(edit.value)
    matches = find_text(document, anchor, edit.scope)
    result = {REPLACE: new, INSERT_BEFORE: new + anchor, INSERT_AFTER: anchor + new}[edit.action]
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
