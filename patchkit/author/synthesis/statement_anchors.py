"""Candidate edits for a change to whole statements, from the one most likely to outlive an upgrade."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from patchkit.author.alignment import blocks_of, likeness
from patchkit.author.synthesis.spelling import (
    Names,
    blank_lines_above,
    is_elif,
    lines_span,
    named,
    shared_holes,
    sketch,
    spell,
    spell_node,
)
from patchkit.rewrite.document import Document, Slot, Splice
from patchkit.rewrite.edit import INSERT_AFTER, INSERT_BEFORE, REPLACE
from patchkit.rewrite.lexing import comments, reindent

_MOST_NEIGHBOURS = 4


class Candidate(NamedTuple):
    """An edit that is meant to match `length` statements from `slot` on, or `expression` within that one."""

    slot: Slot
    length: int
    find: str
    code: str
    action: str = REPLACE
    expression: ast.AST | None = None


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def new_code(
    old: Document, slot: Slot, goal: Document, first: Slot, count: int, parts: Sequence[Splice] = ()
) -> str:
    """Statements of the goal, with the comments above and after them that the old file lacks there."""
    nodes = first.block[first.position : first.position + count]
    if not nodes:
        return ""
    start, end = lines_span(goal, nodes, goal.end(first.moved(-1).node) if first.position else 0)
    code_start, code_end = goal.start(nodes[0]), goal.end(nodes[-1])
    around = slot.block[slot.position : slot.position + count + 1]
    known = set(comments(old.text[slice(*lines_span(old, around))])) if around else set()
    if known & set(comments(goal.text[start:code_start])):
        start = code_start
    if known & set(comments(goal.text[code_end:end])):
        end = code_end
    return spell(goal, min([start, *(part.start for part in parts)]), end, parts, comments=True)


def replacements(
    old: Document, slot: Slot, length: int, goal: Document, first: Slot, count: int
) -> Iterator[Candidate]:
    olds, news = slot.block[slot.position :][:length], first.block[first.position :][:count]
    names = Names()
    sharing = shared_holes(old, olds, goal, news, names) if news else ([], [])
    for old_parts, new_parts in [sharing, ([], [])] if sharing[0] else [sharing]:
        find = spell(old, old.start(olds[0]), old.end(olds[-1]), old_parts)
        code = new_code(old, slot, goal, first, count, new_parts)
        if is_elif(old, olds[0]) != bool(news and is_elif(goal, news[0])):
            code = _without_el(code)
        yield from with_context(old, Candidate(slot, length, find, code), names)


def deletions_in_context(old: Document, slot: Slot, length: int) -> list[Iterator[Candidate]]:
    """Code under a condition may have a twin that runs always, so its header or a neighbour must be there."""
    find = spell(old, old.start(slot.node), old.end(slot.moved(length - 1).node))
    bare = Candidate(slot, length, find, "")
    has_previous, has_next = slot.position > 0, slot.position + length < len(slot.block)
    beside = (
        iter([_with_neighbours(old, bare, back, forth, Names(), is_exact) for is_exact in (False, True)])
        for back, forth in [(1, 0)] * has_previous + [(0, 1)] * has_next
    )
    names = Names()
    return [with_context(old, _in_parent(old, bare, names), names), *beside]


def _without_el(code: str) -> str:
    lines = code.split("\n")
    first = next((number for number, line in enumerate(lines) if not line.startswith("#")), 0)
    lines[first] = lines[first][2:] if lines[first].startswith("elif") else lines[first]
    return "\n".join(lines)


def placed_code(old: Document, slot: Slot, goal: Document, first: Slot, count: int, action: str) -> str:
    """The gap that was at `slot` ends up on one side of inserted code, so the other side needs its own."""
    code = new_code(old, slot, goal, first, count)
    start = first.position + (0 if action == INSERT_AFTER else count)
    below_gap = first.block[start : start + 1]
    gap = blank_lines_above(goal, lines_span(goal, below_gap)[0]) if start and below_gap else 0
    return "\n" * gap + code if action == INSERT_AFTER else code + "\n" * (gap + 1) * bool(gap)


def _sides(old: Document, slot: Slot, goal: Document, first: Slot, count: int) -> list[tuple[Slot, str, str]]:
    """The neighbours that new statements at `slot` can be anchored on, each with its action and code."""
    neighbours = [(slot.moved(-1), INSERT_AFTER)] * (slot.position > 0)
    neighbours += [(slot, INSERT_BEFORE)] * (slot.position < len(slot.block))
    sides = [
        (each, action, placed_code(old, slot, goal, first, count, action)) for each, action in neighbours
    ]
    news = first.block[first.position : first.position + count]

    def distance(side: tuple[Slot, str, str]) -> tuple[bool, bool, float]:
        """Code belongs with the neighbour that no blank line parts it from, or that uses its names."""
        neighbour, _, code = side
        return is_docstring(neighbour.node), code != code.strip("\n"), -likeness([neighbour.node], news)

    return sorted(sides, key=distance)


def insertions(
    old: Document, slot: Slot, goal: Document, first: Slot, count: int
) -> list[Iterator[Candidate]]:
    """Independent ways to put new statements at `slot`. Each gives its candidates in order of preference."""
    sides = _sides(old, slot, goal, first, count)
    ways = [_beside(old, *side, loosest=False) for side in sides]
    ways += [_beside(old, *side, loosest=True) for side in sides]
    if slot.parent and slot.position == 0 and not is_docstring(slot.node):
        code = new_code(old, slot, goal, first, count)
        ways.append(iter([_in_parent(old, Candidate(slot, 0, "", code), Names(), opens_block=True)]))
    return ways


def insertions_in_context(
    old: Document, slot: Slot, goal: Document, first: Slot, count: int
) -> list[Iterator[Candidate]]:
    """For when neither neighbour is unique by itself."""
    return [_beside_in_context(old, *side) for side in _sides(old, slot, goal, first, count)]


def _beside(old: Document, slot: Slot, action: str, code: str, *, loosest: bool) -> Iterator[Candidate]:
    yield Candidate(
        slot,
        1,
        spell_node(old, slot.node, named(sketch(old, slot.node, loosest=loosest), Names())),
        code,
        action,
    )
    if not loosest and not any(blocks_of(slot.node)):
        yield Candidate(slot, 1, spell_node(old, slot.node), code, action)


def _beside_in_context(old: Document, slot: Slot, action: str, code: str) -> Iterator[Candidate]:
    for is_exact in (False, True):
        names = Names()
        neighbour = _neighbour(old, slot, names, is_exact)
        both = (
            f"{neighbour}\n{code}" if action == INSERT_AFTER else code.removesuffix("\n") + f"\n{neighbour}"
        )
        yield from with_context(old, Candidate(slot, 1, neighbour, both), names)


def _neighbour(old: Document, slot: Slot, names: Names, is_exact: bool) -> str:
    return spell_node(old, slot.node, () if is_exact else named(sketch(old, slot.node), names))


def with_context(old: Document, candidate: Candidate, names: Names) -> Iterator[Candidate]:
    """The candidate, then the same with more and more of its surroundings."""
    yield candidate
    slot = candidate.slot
    before, after = slot.position, len(slot.block) - slot.position - candidate.length
    outer = _in_parent(old, candidate, names) if slot.parent else None
    for reach in range(1, _MOST_NEIGHBOURS + 1):
        for is_exact in (False, True):
            for back, forth in ((reach, 0), (0, reach), (reach, reach)):
                if back <= before and forth <= after:
                    yield _with_neighbours(old, candidate, back, forth, names, is_exact)
            if outer and reach == 1 and not is_exact:
                yield outer
    if outer:
        yield from with_context(old, outer, names)


def _with_neighbours(
    old: Document, inner: Candidate, back: int, forth: int, names: Names, is_exact: bool
) -> Candidate:
    head = [_neighbour(old, inner.slot.moved(-n), names, is_exact) for n in range(back, 0, -1)]
    tail = [_neighbour(old, inner.slot.moved(inner.length + n), names, is_exact) for n in range(forth)]
    find, code = ("\n".join([*head, *filter(None, [middle]), *tail]) for middle in (inner.find, inner.code))
    return Candidate(inner.slot.moved(-back), back + inner.length + forth, find, code)


def _in_parent(old: Document, inner: Candidate, names: Names, *, opens_block: bool = False) -> Candidate:
    slot = inner.slot
    parent: Any = slot.parent
    parent = parent if isinstance(parent.node, ast.stmt) else parent.parent
    start, end = lines_span(old, slot.block)
    others = named([hole for hole in sketch(old, parent.node) if hole.start != start], names)
    chained = is_elif(old, slot.block[0])
    is_alone = inner.length == len(slot.block) and (chained or not inner.code)
    head = [] if opens_block or is_alone else [names("$$$BEFORE")]
    tail = [] if is_alone else [names("$$$BODY" if opens_block else "$$$AFTER")]

    def statement(middle: str) -> str:
        block = "\n".join([*head, *filter(None, [middle]), *tail]) or "pass"
        if chained and not block.lstrip().startswith("elif"):
            block = "else:\n    " + reindent(block, "", "    ")
        return spell_node(old, parent.node, [*others, Splice(start, end, block)])

    return Candidate(parent, 1, statement(inner.find), statement(inner.code))
