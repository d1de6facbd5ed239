"""Walk two versions of a file side by side, and make each difference an edit that is tried at once."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from patchkit.author.alignment import align_statements, blocks_of, first_slot, same_statement
from patchkit.author.differences import Difference, differences
from patchkit.author.synthesis.expression_anchors import changes_within
from patchkit.author.synthesis.statement_anchors import (
    Candidate,
    deletions_in_context,
    insertions,
    insertions_in_context,
    replacements,
)
from patchkit.author.synthesis.text_anchors import changed_lines, text_edits, trimmed
from patchkit.check.clashes import added_names, binders, owners_of
from patchkit.errors import PatchkitError
from patchkit.rewrite.by_syntax import rewrite_by_syntax
from patchkit.rewrite.document import Document, Slot, Splice
from patchkit.rewrite.edit import REPLACE, Edit, rewrite_of
from patchkit.rewrite.failure import EditFailure
from patchkit.rewrite.lexing import indent_at, reindent_lines, tokens
from patchkit.rewrite.pattern import PatternError, parse_pattern
from patchkit.rewrite.scope import scope_of
from patchkit.rewrite.search import search
from patchkit.rewrite.shape import DEFINITIONS, run_name

_MOST_FALLBACKS = 3
_MOST_CANDIDATES = 60
_CHARACTERS_PER_EDIT = 40  # With less code than this to each difference, one edit reads better than many.


class NoAnchor(Exception):
    """The change cannot be said at this size; a larger one must do."""


class TreeSynthesis:
    """Blocks are put right from the top, so a slot in the goal also says where to work in the document."""

    def __init__(self, file: str, document: Document, goal: Document) -> None:
        self.file, self.start, self.document, self.goal = file, document, document, goal
        self.edits: list[Edit] = []
        self._block(Slot(None, goal.tree, "body", 0))

    def _block(self, first: Slot) -> None:
        olds = self.document.here(first).block
        segments = align_statements(self.document, olds, self.goal, first.block)
        for old, new, paired in segments:
            wanted = first.moved(new.start)
            if not paired:
                self._run(wanted, len(old), len(new))
            elif not self._is_done(wanted):
                self._first_that_works(
                    lambda: self._statement(wanted),  # noqa: B023
                    lambda: self._run(wanted, 1, 1),  # noqa: B023
                )

    def _is_done(self, wanted: Slot) -> bool:
        return same_statement(self.document, self.document.here(wanted).node, self.goal, wanted.node)

    def _first_that_works(self, *ways: Callable[[], None]) -> None:
        for way in ways:
            document, count = self.document, len(self.edits)
            try:
                return way()
            except NoAnchor:
                self.document, self.edits = document, self.edits[:count]
        raise NoAnchor

    def _statement(self, wanted: Slot) -> None:
        present = dict(blocks_of(self.document.here(wanted).node))
        for address, _ in blocks_of(wanted.node):
            if address in present:
                self._block(first_slot(wanted, address))
        self._first_that_works(lambda: self._header(wanted), lambda: self._run(wanted, 1, 1))

    def _header(self, wanted: Slot) -> None:
        """Everything of the statement but its blocks."""
        left = differences(self.document.here(wanted).node, wanted.node)
        if len(left) > 2 and len(left) * _CHARACTERS_PER_EDIT > len(self.goal.source(wanted.node)):
            raise NoAnchor
        while left:
            slot, difference = self.document.here(wanted), left[0]
            if self._is_long_string(difference):
                self._long_string(slot, difference)
            elif difference.address or difference.entries:
                self._make(
                    changes_within(self.document, slot, self.goal, difference),
                    lambda result: len(differences(result.here(wanted).node, wanted.node)) < len(left),  # noqa: B023
                )
            else:
                raise NoAnchor
            before, left = left, differences(self.document.here(wanted).node, wanted.node)
            if len(left) >= len(before):
                raise NoAnchor

    def _is_long_string(self, difference: Difference) -> bool:
        sides = ((self.document, difference.old), (self.goal, difference.new))
        return difference.entries is None and all(
            isinstance(node.value if isinstance(node, ast.Expr) else node, ast.Constant)
            and document.source(node).count("\n") > 1
            and len(list(tokens(document.source(node)))) == 1
            for document, node in sides
        )

    def _long_string(self, slot: Slot, difference: Difference) -> None:
        """An anchor by syntax would have to quote the whole string, and break with any other change to it."""
        start, old = self.document.start(difference.old), self.document.source(difference.old)
        splices = [
            trimmed(self.document.text, Splice(start + first, start + last, text))
            for (first, last, text), *_ in changed_lines(old, self.goal.source(difference.new))
        ]
        try:
            made = text_edits(self.document, self.file, splices, scope_of(slot))
            if made is None or not made[1].tree:
                raise NoAnchor
        except EditFailure as failure:
            raise NoAnchor from failure
        self.edits += made[0]
        self.document = made[1]

    def _run(self, wanted: Slot, length: int, count: int) -> None:
        """Make the `length` statements here into the `count` that the goal has."""
        slot = self.document.here(wanted)
        span = slice(wanted.position, wanted.position + count)

        def is_right(result: Document) -> bool:
            block = result.here(wanted).block
            pairs = zip(block[span], wanted.block[span], strict=False)
            return len(block) == len(slot.block) - length + count and all(
                same_statement(result, made, self.goal, node) for made, node in pairs
            )

        if not count and slot.parent and not isinstance(slot.parent.node, DEFINITIONS):
            self._make(deletions_in_context(self.document, slot, length), is_right)
        elif length:
            self._make([replacements(self.document, slot, length, self.goal, wanted, count)], is_right)
        else:
            place = (self.document, slot, self.goal, wanted, count)
            self._first_that_works(
                lambda: self._make(insertions(*place), is_right),
                lambda: self._make(insertions_in_context(*place), is_right),
            )

    def _make(self, ways: Iterable[Iterator[Candidate]], is_right: Callable[[Document], bool]) -> None:
        """The first way that works gives the edit, and the next few its fallbacks."""
        found: dict[Edit, Document] = {}
        for way in ways:
            tried = (self._tried(candidate, is_right) for candidate in islice(way, _MOST_CANDIDATES))
            first = next(filter(None, tried), None)
            if first and not any(_covers(earlier, first[0]) for earlier in found):
                found.update([first])
            if len(found) > _MOST_FALLBACKS:
                break
        if not found:
            raise NoAnchor
        edit, *others = found
        fallbacks = (
            each._replace(shares_code=each.value.strip("\n") == edit.value.strip("\n")) for each in others
        )
        old = binders(*owners_of(self.start, edit.scope), *owners_of(self.document, edit.scope))
        introduces = added_names(old, binders(*owners_of(found[edit], edit.scope)))
        self.edits.append(edit._replace(fallbacks=tuple(fallbacks), introduces=tuple(introduces)))
        self.document = found[edit]

    def _tried(
        self, candidate: Candidate, is_right: Callable[[Document], bool]
    ) -> tuple[Edit, Document] | None:
        if not _is_telling(candidate):
            return None
        slot, document = candidate.slot, self.document
        is_itself = (
            candidate.length == 1 and candidate.action == REPLACE and isinstance(slot.node, DEFINITIONS)
        )
        scope = scope_of(slot if is_itself else slot.parent)
        edit = Edit(
            self.file, candidate.action, _in_step(candidate.code, document, slot), candidate.find, scope
        )
        try:
            rewrite = rewrite_of(edit.find, edit.action, edit.value)
            matches = search(document, rewrite.anchor, scope)
            if len(matches) != 1 or matches[0].slot.node is not slot.node or not rewrite.anchor.weight:
                return None
            # New code that stands elsewhere already would pass for the fix, once the anchor has drifted.
            if edit.action == REPLACE and rewrite.result_is_proof and search(document, rewrite.new, scope):
                return None
            result = rewrite_by_syntax(document, edit)
        except (PatternError, EditFailure, PatchkitError):
            return None
        return (edit, result.document) if result and is_right(result.document) else None


def _covers(earlier: Edit, later: Edit) -> bool:
    """Whether the earlier anchor matches wherever the later does, which then could never serve."""
    text = parse_pattern(later.find).document
    return earlier.scope == later.scope and any(
        not any(isinstance(each, ast.Name) and run_name(each) for each in match.captures.values())
        for match in search(text, parse_pattern(earlier.find))
    )


def _in_step(code: str, document: Document, slot: Slot) -> str:
    """The lines of a string cannot be moved, so code that has them is written at its depth in the file."""
    has_long_string = any("\n" in token[0] for token in tokens(code) if token.lastgroup == "string")
    is_statements = has_long_string and code.lstrip().startswith(("def ", "async def ", "class ", "@"))
    return (
        reindent_lines(code, "", indent_at(document.text, document.start(slot.node)))
        if is_statements
        else code
    )


def _is_telling(candidate: Candidate) -> bool:
    """Unique today is not enough: `return x` or `None` may stand somewhere else in the next release."""
    words = {
        token[0]
        for token in tokens(candidate.find)
        if token.lastgroup in ("word", "string") and not keyword.iskeyword(token[0]) and token[0] != "self"
    }
    letters = sum(map(len, words))
    if candidate.expression is None:
        return letters >= 4
    is_call = isinstance(candidate.expression, ast.Call)
    return (letters >= 10 and (len(words) > 1 or is_call)) or letters >= 24
