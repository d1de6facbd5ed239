"""A three-way merge by syntax tree: what a patch did to the base is done to the target."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

from patchkit.author.alignment import (
    Segment,
    align_entries,
    align_statements,
    blocks_of,
    contains,
    first_slot,
    key_of,
    label_of,
    same_statement,
)
from patchkit.author.differences import Difference, adds_in_any_order, differences, follow, same_kind
from patchkit.author.port.prose import merge_prose
from patchkit.author.synthesis.spelling import spell
from patchkit.author.synthesis.statement_anchors import is_docstring, new_code, placed_code
from patchkit.check.clashes import added_names, binders
from patchkit.rewrite.document import Document, Slot, Splice
from patchkit.rewrite.edit import INSERT_AFTER, INSERT_BEFORE
from patchkit.rewrite.failure import EditFailure
from patchkit.rewrite.lexing import breaks_line, indent_at
from patchkit.rewrite.listing import in_brackets, join, list_span, listing_of
from patchkit.rewrite.pattern import parse_pattern
from patchkit.rewrite.place import Folded, replace_expression, write_statements
from patchkit.rewrite.search import Match
from patchkit.rewrite.shape import DEFINITIONS, fields, listed


class Conflict(Exception):
    """The patch and the release changed the same code. Holds each side's statements."""

    def __init__(
        self, base: Sequence[Any], patched: Sequence[Any], target: Sequence[Any], document: Document
    ) -> None:
        self.base, self.patched, self.target, self.document = base, patched, target, document


class Sides(NamedTuple):
    """The same place in the base, in the patched base and in the target."""

    base: Slot
    patched: Slot
    target: Slot


def _counterparts(segments: Sequence[Segment], *, lone_too: bool = False) -> dict[int, int]:
    return {s.old[0]: s.new[0] for s in segments if s.paired or (lone_too and len(s.old) == len(s.new) == 1)}


class Merge:
    """Works from the bottom of each block up, so that the positions still to come stay valid.

    A changed member of a module or class is only noted in `definitions`, since it may have moved elsewhere.
    """

    def __init__(self, base: Document, patched: Document, target: Document) -> None:
        self.base, self.patched, self.target = base, patched, target
        self.definitions: list[tuple[Slot, Slot]] = []

    def module(self) -> None:
        start = self.target
        self._block(Sides(*(Slot(None, side.tree, "body", 0) for side in (self.base, self.patched, start))))
        _check_names(self.base.tree, self.patched.tree, start.tree, self.target.tree, start)

    def statement(self, sides: Sides) -> None:
        base, patched, target = sides.base.node, sides.patched.node, self.target.here(sides.target).node
        if same_statement(self.patched, patched, self.target, target):
            return
        if all(map(is_docstring, (base, patched, target))) and self._merged_prose(sides):
            return
        start, found = self.target, differences(base, patched)
        if any(not (each.address or each.entries) for each in found) or type(base) is not type(target):
            self._run(sides, 1, 1, [sides.target.position])
            return
        for (address, before), (_, after) in zip(blocks_of(base), blocks_of(patched), strict=True):
            if key_of(before) == key_of(after):
                continue
            # A clause is known by its number, which means nothing once the release has added or dropped one.
            if address not in dict(blocks_of(target)) or (
                len(address) > 1 and len(getattr(base, address[0])) != len(getattr(target, address[0]))
            ):
                raise self._conflict(sides)
            self._block(
                Sides(
                    *(
                        first_slot(side, address)
                        for side in sides._replace(target=self.target.here(sides.target))
                    )
                )
            )
        for difference in reversed(found):
            self._difference(sides, difference)
        if isinstance(base, DEFINITIONS):
            _check_names(base, patched, target, self.target.here(sides.target).node, start)

    def _merged_prose(self, sides: Sides) -> bool:
        slot, target = self.target.here(sides.target), self.target
        text = merge_prose(
            self.base.source(sides.base.node),
            self.patched.source(sides.patched.node),
            target.source(slot.node),
        )
        graft = text and target.grafted(Splice(target.start(slot.node), target.end(slot.node), text), slot)
        if graft:
            self.target = graft.document
        return bool(graft)

    def _conflict(self, sides: Sides) -> Conflict:
        return Conflict(
            [sides.base.node], [sides.patched.node], [self.target.here(sides.target).node], self.target
        )

    def _block(self, first: Sides) -> None:
        base, targets = first.base.block, self.target.here(first.target).block
        theirs = align_statements(self.base, base, self.target, targets)
        kept = _counterparts(theirs)
        for old, new, paired in reversed(
            align_statements(self.base, base, self.patched, first.patched.block)
        ):
            sides = Sides(first.base.moved(old.start), first.patched.moved(new.start), first.target)
            if paired and same_statement(self.base, sides.base.node, self.patched, sides.patched.node):
                continue
            if (
                paired
                and isinstance(sides.base.node, DEFINITIONS)
                and isinstance(first.base.owner, ast.Module | ast.ClassDef)
            ):
                self.definitions.append((sides.base, sides.patched))
                continue
            # What the release has between the statements around this change that it kept.
            start = max((kept[index] + 1 for index in kept if index < old.start), default=0)
            stop = min((kept[index] for index in kept if index >= old.stop), default=len(targets))
            wanted = [*map(key_of, first.patched.block[new.start : new.stop])]
            if wanted and [*map(key_of, targets[start:stop])] == wanted:
                continue
            places = [kept[index] for index in old if index in kept]
            if paired and places:
                self.statement(sides._replace(target=first.target.moved(places[0])))
            elif old and len(places) == len(old):
                self._run(sides, len(old), len(new), places)
            elif (
                not old
                and not set(wanted) & set(map(key_of, targets[start:stop]))
                and not _neighbours_swapped(base, targets, old.start, kept, start, stop)
                and (side := _side_for_insertion(old.start, kept, start, stop))
            ):
                slot = first.target.moved(start - 1 if side == INSERT_AFTER else stop)
                code = placed_code(self.base, sides.base, self.patched, sides.patched, len(new), side)
                self._write(sides, slot, 1, side.removeprefix("insert-"), code)
            else:
                around = base[old.start : old.stop] or base[max(old.start - 1, 0) : old.start + 1]
                raise Conflict(
                    around, first.patched.block[new.start : new.stop], targets[start:stop], self.target
                )

    def _run(self, sides: Sides, length: int, count: int, places: list[int]) -> None:
        """Replace statements, which is only safe if the release left them as they were."""
        slot = self.target.here(sides.target._replace(position=places[0]))
        olds, targets = (
            sides.base.block[sides.base.position :][:length],
            slot.block[places[0] : places[-1] + 1],
        )
        if key_of(olds) != key_of(targets):
            raise Conflict(olds, sides.patched.block[sides.patched.position :][:count], targets, self.target)
        self._write(
            sides, slot, length, "over", new_code(self.base, sides.base, self.patched, sides.patched, count)
        )

    def _write(self, sides: Sides, slot: Slot, count: int, where: str, code: str) -> None:
        slot = self.target.here(slot)
        try:
            self.target = write_statements(
                self.target, Match(slot, count, None, {}, 0, 0), slot, count, where, parse_pattern(code)
            )
        except Folded as folded:
            self.target = folded.unfolded
            self._write(sides, slot, count, where, code)

    def _difference(self, sides: Sides, difference: Difference) -> None:
        slot = self.target.here(sides.target)
        node: Any = slot.node
        for parent, (field, index) in zip(
            follow(sides.base.node, difference.address), difference.address, strict=False
        ):
            if type(node) is not type(parent):
                raise self._conflict(sides)
            node = fields(node)[field]
            if index is not None:
                kept = _counterparts(align_entries(fields(parent)[field], node), lone_too=True)
                node = node[kept[index]] if index in kept else None
        try:
            if difference.entries and same_kind(node, difference.old):
                self._entries(sides, slot, node, difference.entries, difference)
            elif key_of(node) == key_of(difference.old):
                code = spell(
                    self.patched,
                    self.patched.start(difference.new),
                    self.patched.end(difference.new),
                    comments=True,
                )
                match = Match(slot, 1, node, {}, self.target.start(node), self.target.end(node))
                self.target = replace_expression(
                    self.target, match, parse_pattern(in_brackets(code) if breaks_line(code) else code)
                )
            elif key_of(node) != key_of(difference.new) or _only_deletes(difference):
                raise self._conflict(sides)
        except EditFailure as failure:
            raise self._conflict(sides) from failure

    def _entries(self, sides: Sides, slot: Slot, node: Any, segment: Segment, difference: Difference) -> None:
        base, targets = listed(difference.old) or [], listed(node) or []
        kept = _counterparts(align_entries(base, targets))
        old, added = segment.old, (listed(difference.new) or [])[segment.new.start : segment.new.stop]
        start = max((kept[index] + 1 for index in kept if index < old.start), default=0)
        stop = min((kept[index] for index in kept if index >= old.stop), default=len(targets))
        if added and key_of(targets[start:stop]) == key_of(added):
            return
        if old:
            start = kept.get(old.start, len(targets))
            stop = start + len(old)
            is_clear = key_of(targets[start:stop]) == key_of(base[old.start : old.stop])
        else:
            side = _side_for_insertion(old.start, kept, start, stop)
            # Where the release put entries of its own, the order of positional ones would be a guess.
            is_named = adds_in_any_order(follow(sides.base.node, difference.address), difference)
            is_clear = (start == stop or is_named) and not {*map(_identity, added)} & {
                *map(_identity, targets)
            }
            start = stop = stop if side == INSERT_BEFORE else start
        if not is_clear:
            raise self._conflict(sides)
        first, last, _ = list_span(self.target, node)
        indent = indent_at(self.target.text, first)
        listing, news = (
            listing_of(self.target, node, indent),
            listing_of(self.patched, difference.new, indent),
        )
        entries = [
            *listing.entries[:start],
            *news.entries[segment.new.start : segment.new.stop],
            *listing.entries[stop:],
        ]
        text = join(entries, listing, indent, is_tuple=isinstance(node, ast.Tuple))
        graft = self.target.grafted(Splice(first, last, text), slot)
        if graft is None:
            raise self._conflict(sides)
        self.target = graft.document


def _check_names(base: Any, patched: Any, target: Any, merged: Any, document: Document) -> None:
    """Both sides may have added one name, each in a place of its own."""
    ours, theirs, both = binders(patched), binders(target), binders(merged)
    for name in added_names(binders(base), ours):
        if name in theirs and len(both.get(name, ())) > len(theirs[name]):
            raise Conflict([], ours[name][:1], theirs[name][:1], document)


def _only_deletes(difference: Difference) -> bool:
    """As with statements, that the release lacks the code too does not show that it has the fix."""
    return contains(difference.old, difference.new)


def _identity(entry: Any) -> Any:
    return label_of(entry) or key_of(entry)


def _neighbours_swapped(
    base: Sequence[Any], targets: Sequence[Any], at: int, kept: dict[int, int], start: int, stop: int
) -> bool:
    """Whether the release moved a neighbour of the new code to the other side of it."""
    taken = set(kept.values())
    return any(
        (type(base[neighbour]), _identity(base[neighbour]))
        == (type(targets[index]), _identity(targets[index]))
        for neighbour, wrong_side in ((at - 1, range(stop, len(targets))), (at, range(start)))
        if 0 <= neighbour < len(base) and neighbour not in kept
        for index in wrong_side
        if index not in taken
    )


def _side_for_insertion(at: int, kept: dict[int, int], start: int, stop: int) -> str | None:
    """Beside a neighbour that the release kept. If it kept neither, only a gap that is now empty is clear."""
    if at - 1 in kept:
        return INSERT_AFTER
    if at in kept:
        return INSERT_BEFORE
    if start == stop and kept:
        return INSERT_AFTER if start else INSERT_BEFORE
    return None
