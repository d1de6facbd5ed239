"""Two versions of a file in, the smallest edits that are unique and mean the same out."""

from __future__ import annotations

import hashlib
from collections import Counter

from patchkit.author.alignment import same_statement
from patchkit.author.synthesis.by_tree import NoAnchor, TreeSynthesis
from patchkit.author.synthesis.text_anchors import changed_lines, comment_edits, text_edits
from patchkit.errors import Refused
from patchkit.rewrite.by_text import rewrite_by_text
from patchkit.rewrite.document import Document, is_python
from patchkit.rewrite.edit import CREATE, DELETE, Edit
from patchkit.rewrite.failure import Unwritable
from patchkit.rewrite.lexing import comments, with_newlines


def synthesise(file: str, old: Document | None, new: Document | None) -> list[Edit]:
    """None stands for a file that does not exist. A change of layout alone needs no edit."""
    if old is None or new is None:
        return _whole_file(file, old, new)
    before, after = (
        side if "\r" not in side.text else Document(with_newlines(side.text)) for side in (old, new)
    )
    if before.text == after.text:
        return []
    if _parses(file, before) and _parses(file, after):
        try:
            synthesis = TreeSynthesis(file, before, after)
        except (NoAnchor, RecursionError):
            pass
        else:
            result, edits = synthesis.document, comment_edits(synthesis.document, file, after)
            for edit in edits:
                result = rewrite_by_text(result, edit) or result
            if reproduces(file, before, after, result):
                return synthesis.edits + edits
    by_text = text_edits(before, file, [splice for splice, *_ in changed_lines(before.text, after.text)])
    return by_text[0] if by_text else _whole_file(file, old, new)


def _whole_file(file: str, old: Document | None, new: Document | None) -> list[Edit]:
    edits = [Edit(file, DELETE, hashlib.sha256(old.to_bytes()).hexdigest())] if old else []
    if new and not is_text(new):
        raise Refused(f"{file} is not UTF-8 text, and a patch holds only text. Leave the file out")
    return edits + ([Edit(file, CREATE, new.text)] if new else [])


def is_text(document: Document) -> bool:
    return not any(char == "\0" or "\ud800" <= char <= "\udfff" for char in set(document.text))


def _parses(file: str, document: Document) -> bool:
    try:
        return is_python(file) and bool(document.tree)
    except Unwritable:
        return False


def reproduces(file: str, old: Document | None, new: Document | None, result: Document | None) -> bool:
    """Whether `result` is `new`: the same syntax tree with every added comment, or else the same text."""
    if new is None or result is None:
        return new is result
    if with_newlines(result.text) == with_newlines(new.text):
        return True
    if not _parses(file, new) or not _parses(file, result) or len(result.tree.body) != len(new.tree.body):
        return False
    if not all(
        same_statement(result, made, new, node)
        for made, node in zip(result.tree.body, new.tree.body, strict=True)
    ):
        return False
    added = Counter(comments(new.text)) - Counter(comments(old.text if old else ""))
    kept = "\n".join(comments(result.text))
    return all(comment in kept for comment in added)
