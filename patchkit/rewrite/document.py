"""A file's text with its syntax tree. An edit gives a new document, and parses only what it changed."""

from __future__ import annotations

import ast
import copy
import io
import sys
import tokenize
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from patchkit.rewrite.failure import Unwritable
from patchkit.rewrite.lexing import NEWLINE, line_end, line_start, next_line, tokens

BLOCK_FIELDS = ("body", "handlers", "cases", "orelse", "finalbody")
PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def describe(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.msg} (line {error.lineno})"
    return "it is nested too deeply" if isinstance(error, RecursionError | MemoryError) else str(error)


class Slot(NamedTuple):
    """Where a statement (or an `except` or `case` clause) stands: `owner.field[position]`."""

    parent: Slot | None
    owner: ast.AST
    field: str
    position: int

    @property
    def block(self) -> list[Any]:
        block: list[Any] = getattr(self.owner, self.field)
        return block

    @property
    def node(self) -> Any:
        return self.block[self.position]

    def moved(self, by: int) -> Slot:
        return self._replace(position=self.position + by)


def child_slots(owner: ast.AST, slot: Slot | None) -> Iterator[Slot]:
    for field in BLOCK_FIELDS:
        for position in range(len(getattr(owner, field, ()))):
            yield Slot(slot, owner, field, position)


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Graft(NamedTuple):
    """A changed document, with the statements that were parsed again and those they stand for."""

    document: Document
    old: list[ast.stmt]
    new: list[ast.stmt]


class _Origin:
    """Text that some nodes were parsed from. It stood at `base` after `age` splices of the document."""

    def __init__(self, text: str, base: int = 0, age: int = 0) -> None:
        self.text, self.base, self.age = text, base, age

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, 0, *(newline.end() for newline in NEWLINE.finditer(self.text))]

    def offset(self, line: int, utf8_column: int) -> int:
        start = self._line_starts[line]
        if self.text.isascii():
            return self.base + start + utf8_column
        return self.base + start + len(self.text[start : start + utf8_column].encode()[:utf8_column].decode())


class Document:
    def __init__(self, text: str, encoding: str = "utf-8") -> None:
        self.text = text
        self.encoding = encoding
        self._origin = _Origin(text)
        self._shifts: tuple[tuple[int, int], ...] = ()

    @classmethod
    def from_bytes(cls, data: bytes, path: str) -> Document:
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0] if is_python(path) else "utf-8"
        except SyntaxError:  # Python cannot read it either; `tree` will say so.
            encoding = "utf-8"
        return cls(data.decode(encoding, "surrogateescape"), encoding)

    def to_bytes(self) -> bytes:
        try:
            return self.text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise Unwritable(f"the new text does not fit the file's encoding, {self.encoding}") from error

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return parse(self.text)
        except PARSE_ERRORS as error:
            running = "{}.{}".format(*sys.version_info)
            raise Unwritable(
                f"Python {running} cannot read the file: {describe(error)}. "
                "If it is written for a newer Python, run patchkit on that one"
            ) from error

    @property
    def is_parsed(self) -> bool:
        return "tree" in vars(self)

    def start(self, node: Any) -> int:
        if isinstance(node, ast.match_case):
            node = node.pattern
        if decorators := getattr(node, "decorator_list", None):
            at = self.start(decorators[0])
            while not self.text[line_start(self.text, at) : at + 1].lstrip().startswith("@"):
                at = line_start(self.text, at) - 1
            return self.text.index("@", line_start(self.text, at))
        return self.keyword_start(node)

    def keyword_start(self, node: Any) -> int:
        """As `start`, but after any decorators."""
        return self._offset(node, node.lineno, node.col_offset)

    def end(self, node: Any) -> int:
        # A block's end moves when its last statement is edited, so ask that statement.
        for field in reversed(BLOCK_FIELDS):
            block = getattr(node, field, None)
            if block and isinstance(block, list):
                return self.end(block[-1])
        return self._offset(node, node.end_lineno, node.end_col_offset)

    def source(self, node: ast.AST) -> str:
        return self.text[self.start(node) : self.end(node)]

    def _offset(self, node: ast.AST, line: int, column: int) -> int:
        origin: _Origin = getattr(node, "origin", self._origin)
        offset = origin.offset(line, column)
        for after, by in self._shifts[origin.age :]:
            if offset >= after:
                offset += by
        return offset

    def here(self, slot: Slot) -> Slot:
        """The slot at the same position in this document's tree, for one from a related tree."""
        parent = slot.parent and self.here(slot.parent)
        return Slot(parent, parent.node if parent else self.tree, slot.field, slot.position)

    def is_elif(self, slot: Slot) -> bool:
        return isinstance(slot.node, ast.If) and self.text.startswith("elif", self.start(slot.node))

    def starts_line(self, node: ast.AST) -> bool:
        start = self.start(node)
        first = line_start(self.text, start)
        if self.text[first:start].strip(" \t\f"):
            return False
        if not self.text[max(first - 3, 0) : first].rstrip("\r\n").endswith("\\"):
            return True
        previous = tokens(self.text, line_start(self.text, first - 2), first)
        return any(token.lastgroup == "comment" for token in previous)

    def ends_line(self, node: ast.AST) -> bool:
        end = self.end(node)
        return self.text[end : line_end(self.text, end)].lstrip(" \t\f;")[:1] in ("", "#")

    def owns_lines(self, slot: Slot, count: int = 1) -> bool:
        """Whether `count` statements from `slot` on fill whole lines, and would parse by themselves."""
        return (
            isinstance(slot.node, ast.stmt)
            and self.starts_line(slot.node)
            and self.ends_line(slot.moved(count - 1).node)
            and not self.is_elif(slot)
        )

    def enclosing_lines(self, slot: Slot, count: int = 1) -> tuple[Slot, int]:
        """The smallest run of statements around these that owns its lines."""
        while not self.owns_lines(slot, count):
            if slot.parent is None:
                return slot._replace(position=0), len(slot.block)
            slot, count = slot.parent, 1
        return slot, count

    def spliced(self, splice: Splice) -> Document:
        """The result of any change of text. It is parsed anew when its tree is needed."""
        return Document(self.text[: splice.start] + splice.text + self.text[splice.end :], self.encoding)

    def grafted(self, splice: Splice, slot: Slot, count: int = 1) -> Graft | None:
        """The result of a change to `count` statements from `slot` on, or None if it does not parse."""
        slot, count = self.enclosing_lines(slot, count)
        old = slot.block[slot.position : slot.position + count]
        first = line_start(self.text, self.start(old[0]))
        indent = self.text[first : self.start(old[0])].rpartition("\f")[2]
        start, end = min(first, splice.start), max(next_line(self.text, self.end(old[-1])), splice.end)
        header = f"if 1:\n{indent}pass\n" if indent else "pass\n"
        region = header + self.text[start : splice.start] + splice.text + self.text[splice.end : end]
        try:
            parsed: Any = parse(region)
        except PARSE_ERRORS:
            return None
        if indent and (len(parsed.body) > 1 or parsed.body[0].orelse):
            return None
        new = (parsed.body[0] if indent else parsed).body[1:]

        result = self.spliced(splice)
        result._origin = self._origin
        result._shifts = (*self._shifts, (end, len(result.text) - len(self.text)))
        origin = _Origin(region, start - len(header), len(result._shifts))
        node: Any
        for node in ast.walk(parsed):
            if "lineno" in node._attributes:
                node.origin = origin
        result.tree = _with_block_changed(slot, count, new)
        return Graft(result, old, new)


def _with_block_changed(slot: Slot, count: int, new: list[Any]) -> Any:
    """The root of a tree that shares all but the path to `slot` with the old one."""
    owner = copy.copy(slot.owner)
    setattr(owner, slot.field, [*slot.block[: slot.position], *new, *slot.block[slot.position + count :]])
    return owner if slot.parent is None else _with_block_changed(slot.parent, 1, [owner])
