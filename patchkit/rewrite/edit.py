"""One edit of a patch, and the patterns that its code gives."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from patchkit.rewrite.document import Document, Splice
from patchkit.rewrite.failure import Unwritable
from patchkit.rewrite.lexing import comments, line_start, next_line
from patchkit.rewrite.pattern import Pattern, parse_pattern
from patchkit.rewrite.search import own_expressions, search
from patchkit.rewrite.shape import DEFINITIONS, RUN_PREFIX, Run

REPLACE, INSERT_BEFORE, INSERT_AFTER = ANCHORED_ACTIONS = ("replace", "insert-before", "insert-after")
CREATE, DELETE, RENAME = FILE_ACTIONS = ("create", "delete", "rename-to")
_MOST_BLENDS = 50  # Each is parsed, so a long anchor would take quadratic time.


class Edit(NamedTuple):
    file: str
    action: str
    value: str  # New code or text; for `delete` a SHA-256, and for `rename-to` a path.
    find: str = ""
    scope: str = ""
    by_text: bool = False
    versions: str = ""
    needed_on: tuple[str, ...] = ()  # Platforms. On others the edit would be harmless, and is spared.
    introduces: tuple[str, ...] = ()  # Names that its scope must not bind yet.
    fallbacks: tuple[Edit, ...] = ()
    shares_code: bool = False  # A fallback whose new code is its edit's.
    optional: bool = False  # Only for an edit that changes nothing but comments.

    @property
    def place(self) -> str:
        return f"{self.file}, in {self.scope}" if self.scope else self.file

    @property
    def other_neighbours(self) -> list[Edit]:
        """The fallbacks that insert the same code in the same gap, from its other side."""
        return [
            fallback
            for fallback in self.fallbacks
            if fallback.shares_code
            and {self.action, fallback.action} == {INSERT_BEFORE, INSERT_AFTER}
            and (fallback.file, fallback.scope, fallback.by_text) == (self.file, self.scope, False)
        ]

    @property
    def files(self) -> list[str]:
        own = [self.file, self.value] if self.action == RENAME else [self.file]
        return own + [file for fallback in self.fallbacks for file in fallback.files]


class Rewrite(NamedTuple):
    """`core` is `new` without the statements that it merely repeats at either end of the anchor."""

    anchor: Pattern
    new: Pattern
    core: Pattern
    kept_before: int = 0
    kept_after: int = 0

    @property
    def result_is_proof(self) -> bool:
        """A bare name proves nothing, nor does a part of the anchor: that is a deletion in disguise."""
        return self.new.weight > 1 and not search(self.anchor.document, self.new)

    def blends(self) -> Iterator[Pattern]:
        """The anchor with the new code as one operand. For `a.x * 2` to `a.y`, `a.y * 2` is not the fix."""
        anchor, only = self.anchor.document, self.anchor.statements[0]
        if self.new.expression is None or not isinstance(only, ast.Expr):
            return
        code = f"({self.new.document.text}\n)"
        for operand in islice(own_expressions(only.value), _MOST_BLENDS):
            blend = anchor.spliced(Splice(anchor.start(operand), anchor.end(operand), code))
            with suppress(Unwritable):  # Not every operand can be any expression.
                if blend.tree:
                    yield Pattern(blend, self.anchor.variables)


@lru_cache(maxsize=4096)
def rewrite_of(find: str, action: str, code: str) -> Rewrite:
    anchor, new = parse_pattern(find), parse_pattern(code)
    # An anchor need not spell out the decorators of a definition that stays, or that goes whole.
    names = {
        node.name for node in anchor.statements if isinstance(node, DEFINITIONS) and not node.decorator_list
    }
    if action == REPLACE and new.statements:
        names &= {node.name for node in new.statements if isinstance(node, DEFINITIONS)}
        new = _with_any_decorators(new, names)
    anchor = _with_any_decorators(anchor, names)
    return _trimmed(anchor, new) if action == REPLACE else Rewrite(anchor, new, new)


def _with_any_decorators(pattern: Pattern, names: set[str]) -> Pattern:
    text, waiting = pattern.document.text, set(names)
    for node in reversed(pattern.statements):
        if isinstance(node, DEFINITIONS) and node.name in waiting:
            waiting.remove(node.name)
            at = pattern.document.keyword_start(node)
            text = f"{text[:at]}@{RUN_PREFIX}_decorators_of_{node.name}\n{text[at:]}"
    return Pattern(Document(text), pattern.variables) if names else pattern


def _trimmed(anchor: Pattern, new: Pattern) -> Rewrite:
    """Statements that only give context stay as the file has them, comments and all."""
    old_shapes, new_shapes, document = anchor.block, new.block, new.document
    most = min(len(old_shapes), len(new_shapes))
    if old_shapes == new_shapes or not all(map(document.starts_line, new.statements)):
        return Rewrite(anchor, new, new)

    def repeated(index: int) -> bool:
        return old_shapes[index] == new_shapes[index] and type(new_shapes[index]) is not Run

    before = next((n for n in range(most) if not repeated(n)), most)
    after = next((n for n in range(most - before) if not repeated(-1 - n)), most - before)
    statements: list[ast.stmt] = new.statements
    text = document.text
    start = next_line(text, document.end(statements[before - 1])) if before else 0
    end = line_start(text, document.start(statements[-after])) if after else len(text)
    if not (before or after) or set(comments(text[:start] + text[end:])) - set(
        comments(anchor.document.text)
    ):
        return Rewrite(anchor, new, new)
    core = text[start:end].removesuffix("\n") if after else text[start:end]
    return Rewrite(anchor, new, Pattern(Document(core if core.strip() else ""), new.variables), before, after)
