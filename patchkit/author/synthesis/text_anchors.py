"""Edits by exact text, for what syntax cannot say: comments, parts of long strings, and other files."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, count

from patchkit.rewrite.by_text import changes_only_comments, code_lines, rewrite_by_text
from patchkit.rewrite.document import Document, Splice
from patchkit.rewrite.edit import REPLACE, Edit
from patchkit.rewrite.failure import EditFailure
from patchkit.rewrite.lexing import comments, indent_at, line_start, next_line, tokens

_SHORTEST_ANCHOR = 12  # Characters other than white space.


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + [last] * bool(last)


def changed_lines(old: str, new: str) -> Iterator[tuple[Splice, int, int]]:
    """Each run of changed lines as a splice of `old`, with the span of its text in `new`."""
    olds, news = _lines(old), _lines(new)
    old_starts, new_starts = ([0, *accumulate(map(len, lines))] for lines in (olds, news))
    for kind, i, i_stop, j, j_stop in SequenceMatcher(None, olds, news).get_opcodes():
        if kind != "equal":
            start, end = new_starts[j], new_starts[j_stop]
            yield Splice(old_starts[i], old_starts[i_stop], new[start:end]), start, end


def trimmed(text: str, splice: Splice) -> Splice:
    """Without the indentation and the line ending that it only repeats."""
    old, new = text[splice.start : splice.end], splice.text
    if not old.strip() or not new.strip():
        return splice
    indent = len(indent_at(old, 0)) if new.startswith(indent_at(old, 0)) else 0
    ending = old.endswith("\n") and new.endswith("\n")
    return Splice(splice.start + indent, splice.end - ending, new[indent : len(new) - ending])


def text_edit(document: Document, file: str, splice: Splice, scope: str = "") -> Edit | None:
    """The splice, with as few of the lines around it as make it unique."""
    text, expected = document.text, document.spliced(splice).text
    start, end = splice.start, splice.end
    for step in count():
        edit = Edit(
            file, REPLACE, text[start : splice.start] + splice.text + text[splice.end : end], text[start:end]
        )
        edit = edit._replace(scope=scope, by_text=True)
        is_everything = (start, end) == (0, len(text))
        if len("".join(edit.find.split())) >= _SHORTEST_ANCHOR or (is_everything and edit.find.strip()):
            try:
                result = rewrite_by_text(document, edit)
                if result and result.text == expected:
                    return edit
            except EditFailure:
                pass
        if is_everything or (scope and step > 6):
            break
        for _ in range(1 + step // 8 * step):
            if (step % 2 == 0 and start) or end == len(text):
                start = line_start(text, max(start - 1, 0))
            else:
                end = next_line(text, end)
    return text_edit(document, file, splice) if scope else None


def text_edits(
    document: Document, file: str, splices: list[Splice], scope: str = ""
) -> tuple[list[Edit], Document] | None:
    """None if the text has nothing to anchor on."""
    edits, shift = [], 0
    for start, end, text in splices:
        splice = Splice(start + shift, end + shift, text)
        edit = text_edit(document, file, splice, scope)
        if edit is None:
            return None
        edits.append(edit)
        document, shift = document.spliced(splice), shift + len(text) - (end - start)
    return edits, document


def comment_edits(document: Document, file: str, goal: Document) -> list[Edit]:
    """For two texts of one syntax tree. They are optional, so that a reworded comment never blocks a fix."""
    old_comments, new_comments = (
        {token.start(): token[0].rstrip() for token in tokens(side.text) if token.lastgroup == "comment"}
        for side in (document, goal)
    )
    if list(old_comments.values()) == list(new_comments.values()):
        return []
    splices = []
    for splice, start, end in changed_lines(document.text, goal.text):
        had = [text for offset, text in old_comments.items() if splice.start <= offset < splice.end]
        wanted = [text for offset, text in new_comments.items() if start <= offset < end]
        lines = document.text[splice.start : splice.end]
        if had == wanted:
            continue
        if code_lines(lines) != code_lines(splice.text) or comments(splice.text) != wanted:
            # The code is laid out differently here, so the comments that it lacks go above it.
            indent = indent_at(document.text, splice.start)
            splice = Splice(
                splice.start, splice.start, "".join(f"{indent}{c}\n" for c in wanted if c not in had)
            )
        if splice.text or splice.start < splice.end:
            splices.append(splice)
    edits, _ = text_edits(document, file, splices) or ([], document)
    return [edit._replace(optional=changes_only_comments(edit)) for edit in edits]
