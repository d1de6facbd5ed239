"""Does this shape fit this node, and what do its metavariables stand for?"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any, NamedTuple

from patchkit import limits
from patchkit.errors import PatchkitError
from patchkit.rewrite.shape import ANONYMOUS, One, Run, Shape, fields, shape_of


class Captured(NamedTuple):
    """What a `$$$NAME` stands for: `entries[start:stop]`, a list that belongs to `owner`."""

    owner: Any
    entries: list[Any]
    start: int
    stop: int

    @property
    def nodes(self) -> list[Any]:
        return self.entries[self.start : self.stop]


Captures = Mapping[str, Any]


def nodes_of(capture: ast.expr | Captured) -> list[Any]:
    return capture.nodes if isinstance(capture, Captured) else [capture]


def same_code(left: Any, right: Any) -> bool:
    return bool(Comparison().fit(shape_of(left), right, {}))


class Comparison:
    """Counts its steps, so that a pattern with many runs is refused instead of taking for ever."""

    def __init__(self, *, of_result: bool = False) -> None:
        self._steps = 0
        self._of_result = of_result  # There, an and/or chain whose runs are empty may be one operand.

    def fit(self, shape: Any, value: Any, captures: Captures, owner: Any = None) -> list[Captures]:
        """Every way in which `shape` fits `value`, given what is already captured."""
        if type(shape) is Shape:
            if shape.kind is ast.BoolOp and self._of_result and not _has_operator_of(shape, value):
                return self.fit(shape.fields[1], [value], captures)
            if type(value) is not shape.kind and not _is_any_braces(shape, value):
                return []
            ways = [captures]
            for part, field in zip(shape.fields, fields(value), strict=True):
                ways = [way for so_far in ways for way in self.fit(part, field, so_far, value)]
                if not ways:
                    break
            return ways
        if type(shape) is One:
            if not isinstance(value, ast.expr) or isinstance(value, ast.Starred | ast.Slice):
                return []
            return self._bind(shape.name, value, captures)
        if type(shape) is list:
            return [way for _, way in self.fit_run(shape, value, 0, captures, owner, to_end=True)]
        return [captures] if shape == value else []

    def fit_run(
        self,
        shapes: list[Any],
        entries: list[Any],
        start: int,
        captures: Captures,
        owner: Any,
        *,
        to_end: bool,
    ) -> list[tuple[int, Captures]]:
        """Every way in which `shapes` fit the entries from `start` on, with the index at which each stops."""
        ways = [(start, captures)]
        for number, shape in enumerate(shapes, 1):
            advanced: list[tuple[int, Captures]] = []
            for at, so_far in ways:
                if type(shape) is Run:
                    stops = range(len(entries) if number == len(shapes) else at, len(entries) + 1)
                    self._spend(len(stops) * (1 + len(so_far)))
                    for stop in stops:
                        bound = self._bind(shape.name, Captured(owner, entries, at, stop), so_far)
                        advanced += ((stop, way) for way in bound)
                elif at < len(entries):
                    self._spend(1)
                    advanced += ((at + 1, way) for way in self.fit(shape, entries[at], so_far))
            ways = advanced
            if not ways:
                break
        return [way for way in ways if way[0] == len(entries)] if to_end else ways

    def _bind(self, name: str, capture: ast.expr | Captured, captures: Captures) -> list[Captures]:
        if name == ANONYMOUS:
            name = f"{ANONYMOUS} {len(captures)}"
        if name not in captures:
            return [{**captures, name: capture}]
        earlier, nodes = nodes_of(captures[name]), nodes_of(capture)
        return [captures] if len(earlier) == len(nodes) and self.fit(shape_of(earlier), nodes, {}) else []

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.MATCH_STEPS:
            raise PatchkitError(
                f"matching takes more than {limits.MATCH_STEPS:,} steps. "
                "Use fewer $$$ in one list, or a narrower `in`"
            )


def _has_operator_of(chain: Shape, value: Any) -> bool:
    return isinstance(value, ast.BoolOp) and type(value.op) is chain.fields[0].kind


def _is_any_braces(shape: Shape, value: Any) -> bool:
    """`{$$$ITEMS}` parses as a set, but stands for a dictionary as well."""
    return shape.kind is ast.Set and type(value) is ast.Dict and all(type(s) is Run for s in shape.fields[0])
