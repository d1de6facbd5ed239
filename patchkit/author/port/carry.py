"""Redo a patch's change on another release, one class or function at a time, wherever each has gone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from patchkit.author.alignment import likeness
from patchkit.author.port.merge import Conflict, Merge, Sides
from patchkit.author.synthesis import synthesise
from patchkit.author.synthesis.spelling import spell
from patchkit.check.whereabouts import Home, homes_in, namesakes
from patchkit.errors import Refused
from patchkit.plan.attempt import attempt_edits
from patchkit.plan.snapshot import Snapshot
from patchkit.rewrite.document import Document, Slot, Splice, is_python
from patchkit.rewrite.edit import Edit
from patchkit.rewrite.lexing import line_number, with_newlines
from patchkit.rewrite.scope import definitions, find_scope, scope_of

_MOVED, _RENAMED = 0.6, 0.8  # How alike a definition must be to count as the same one.
_MOST_LINES = 30


def carry(
    base: Snapshot, patched: Snapshot, files: Sequence[str], target: Snapshot
) -> tuple[Snapshot, list[str]]:
    """The target with the change from `base` to `patched`, and a note for each move. Raises `Refused`."""
    carrier = _Carrier(base, target)
    for file in files:
        before, after = base.document(file), patched.document(file)
        if before and after and is_python(file):
            carrier.python_file(file, _plain(before), _plain(after))
        elif not carrier.try_edits(synthesise(file, before, after)):
            raise Refused(f"{file} changed in the release too, and only Python code can be merged")
    return carrier.target, carrier.notes


def _plain(document: Document) -> Document:
    return Document(with_newlines(document.text), document.encoding) if "\r" in document.text else document


class _Carrier:
    def __init__(self, base: Snapshot, target: Snapshot) -> None:
        self.base, self.target = base, target
        self.notes: list[str] = []

    def try_edits(self, edits: Sequence[Edit]) -> bool:
        attempt = attempt_edits(list(enumerate(edits)), self.target)
        if not attempt.misses:
            self.target = attempt.snapshot
        return not attempt.misses

    def python_file(self, file: str, before: Document, after: Document) -> None:
        home = file if self.target.tree(file) else self._new_file(file, before)
        document = self.target.document(home)
        assert document is not None
        merge = Merge(before, after, _plain(document))
        try:
            merge.module()
        except Conflict as conflict:
            if not self.try_edits([_moved(edit, home) for edit in synthesise(file, before, after)]):
                raise self._refusal(file, home, before, after, conflict) from conflict
            return
        self._take(merge, file, home)
        # Comments travel with the code that they came with; those that stand alone go where their text fits.
        self.try_edits([_moved(edit, home) for edit in synthesise(file, before, after) if edit.optional])

    def _take(self, merge: Merge, file: str, home: str) -> None:
        self.target = self.target.with_changes({home: merge.target})
        for old, new in merge.definitions:
            self._definition(file, home, merge.base, merge.patched, old, new)

    def _definition(
        self, file: str, near: str, before: Document, after: Document, old: Slot, new: Slot
    ) -> None:
        home = self._home_of(file, near, old)
        if home is None:
            conflict = Conflict([old.node], [new.node], [], before)
            raise self._refusal(file, near, before, after, conflict)
        if (home.file, home.scope) != (near, scope_of(old)):
            self.notes.append(f"followed {scope_of(old)} to {home.file}, {home.scope}")
        merge = Merge(before, after, _plain(home.document))
        try:
            merge.statement(Sides(old, new, home.slot))
        except Conflict as conflict:
            # A change that wraps or moves code is beyond the merge, but metavariables can say it.
            alone = before.spliced(
                Splice(before.start(old.node), before.end(old.node), after.source(new.node))
            )
            edits = [
                _moved(edit, home.file, scope_of(old), home.scope) for edit in synthesise(file, before, alone)
            ]
            if not self.try_edits(edits):
                raise self._refusal(file, home.file, before, after, conflict) from conflict
        else:
            self._take(merge, file, home.file)

    def _home_of(self, file: str, near: str, old: Slot) -> Home | None:
        scope, document = scope_of(old), self.target.document(near)
        assert document is not None
        if slots := find_scope(document, scope):
            return Home(near, scope, document, max(slots, key=lambda slot: _alike(old, slot, len(slots))))
        return self._best(old, namesakes(self.target, scope), _MOVED) or self._best(
            old, [*homes_in(near, document)], _RENAMED
        )

    def _best(self, old: Slot, homes: list[Home], least: float) -> Home | None:
        """One that was there in the base already is other code, however alike: models share most methods."""

        def is_new(home: Home) -> bool:
            document = self.base.document(home.file)
            return document is None or not find_scope(document, home.scope)

        alike = [
            h
            for h in homes
            if type(h.slot.node) is type(old.node) and likeness([old.node], [h.slot.node]) >= least
        ]
        alike = [*filter(is_new, alike)]
        return alike[0] if len(alike) == 1 else None

    def _new_file(self, file: str, before: Document) -> str:
        tops = list(definitions(before.tree, None))[:5]
        homes = Counter(
            home.file
            for top in tops
            if (home := self._best(top, namesakes(self.target, scope_of(top)), _MOVED))
        )
        if not homes:
            raise Refused(f"{file} is gone from the release, and its classes and functions are nowhere else")
        path = homes.most_common(1)[0][0]
        self.notes.append(f"followed {file} to {path}")
        return path

    def _refusal(
        self, file: str, home: str, before: Document, after: Document, conflict: Conflict
    ) -> Refused:
        sides = [
            (f"the base, {self.base.source.version}", file, before, conflict.base),
            ("the patch", file, after, conflict.patched),
            (f"the release, {self.target.source.version}", home, conflict.document, conflict.target),
        ]
        lines = ["the patch and the release changed the same code"]
        unchanged = {line.strip() for line in _lines_of(before, conflict.base)}
        return Refused("\n".join([*lines, *(line for side in sides for line in _side(*side, unchanged))]))


def _alike(old: Slot, slot: Slot, among: int) -> float:
    return likeness([old.node], [slot.node]) if among > 1 else 1


def _lines_of(document: Document, nodes: Sequence[Any]) -> list[str]:
    if not nodes:
        return []
    return spell(document, document.start(nodes[0]), document.end(nodes[-1]), comments=True).split("\n")


def _side(title: str, file: str, document: Document, nodes: Sequence[Any], unchanged: set[str]) -> list[str]:
    """`!` marks the lines that the base does not have."""
    if not nodes:
        return [f"  {title}: nothing"]
    lines = [f"    {'|' if line.strip() in unchanged else '!'} {line}" for line in _lines_of(document, nodes)]
    heading = f"  {title}, at {file}:{line_number(document.text, document.start(nodes[0]))}:"
    return [heading, *lines[:_MOST_LINES], *["    ..."] * (len(lines) > _MOST_LINES)]


def _moved(edit: Edit, file: str, old_scope: str = "", new_scope: str = "") -> Edit:
    scope = new_scope + edit.scope.removeprefix(old_scope) if edit.scope.startswith(old_scope) else edit.scope
    fallbacks = tuple(_moved(each, file, old_scope, new_scope) for each in edit.fallbacks)
    return edit._replace(file=file, scope=scope, fallbacks=fallbacks)
