"""Write code from a file as pattern text, with metavariables for the parts that do not matter."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from patchkit.author.alignment import blocks_of, key_of
from patchkit.rewrite.document import Document, Splice
from patchkit.rewrite.fill import lines_above
from patchkit.rewrite.lexing import indent_at, line_end, line_start, reindent, without_comments
from patchkit.rewrite.listing import list_span
from patchkit.rewrite.shape import DEFINITIONS, FUNCTIONS, Pair, Parameter

_BLOCK_NAMES = {"orelse": "ELSE", "finalbody": "FINALLY", "handlers": "HANDLER", "cases": "CASE"}
_SAYS_NOTHING = {"logger", "warnings", "print", "super"}  # Callees that only their arguments tell apart.


class Names:
    """Gives out each metavariable's name once."""

    def __init__(self) -> None:
        self._used: Counter[str] = Counter()

    def __call__(self, variable: str) -> str:
        self._used[variable] += 1
        return variable if self._used[variable] == 1 else f"{variable}{self._used[variable]}"


class Hole(NamedTuple):
    start: int
    end: int
    variable: str  # Empty: the text is left out.
    form: str = "{}"

    def splice(self, name: str) -> Splice:
        return Splice(self.start, self.end, self.form.format(name))


def named(holes: Iterable[Hole], names: Names) -> list[Splice]:
    return [hole.splice(hole.variable and names(hole.variable)) for hole in holes]


def spell(
    document: Document, start: int, end: int, parts: Iterable[Splice] = (), *, comments: bool = False
) -> str:
    """That stretch of the file at column 0, with `parts` (also at column 0) put in."""
    text, pieces, copied = document.text, [], start
    keep = (lambda piece: piece) if comments else without_comments
    for part in sorted(parts):
        # The dot stands for the part, so that a comment after it is not taken for a whole line.
        pieces += [
            keep("." + text[copied : part.start])[1:],
            reindent(part.text, "", indent_at(text, part.start)),
        ]
        copied = part.end
    pieces.append(keep("." + text[copied:end])[1:] if copied < end else "")
    return reindent("".join(pieces), indent_at(text, start), "")


def spell_node(document: Document, node: Any, parts: Iterable[Splice] = ()) -> str:
    return spell(document, document.start(node), document.end(node), parts)


def is_elif(document: Document, node: ast.AST) -> bool:
    return isinstance(node, ast.If) and document.text.startswith("elif", document.start(node))


def lines_span(document: Document, nodes: Sequence[ast.stmt], floor: int = 0) -> tuple[int, int]:
    """These statements with the comments just above them and at their end, from the first character on."""
    text, start, end = document.text, document.start(nodes[0]), document.end(nodes[-1])
    if document.starts_line(nodes[0]):
        above = lines_above(text, start, floor, blank=False)
        if above and indent_at(text, above) == indent_at(text, start):
            start = above + len(indent_at(text, above))
    return start, line_end(text, end) if document.ends_line(nodes[-1]) else end


def block_hole(document: Document, address: tuple[Any, ...], block: Sequence[ast.stmt]) -> Hole:
    variable = "$$$" + _BLOCK_NAMES.get(address[0], "BODY")
    return Hole(
        *lines_span(document, block), variable, "else:\n    {}" if is_elif(document, block[0]) else "{}"
    )


def list_hole(document: Document, node: ast.AST, variable: str) -> list[Hole]:
    start, end, bracketed = list_span(document, node)
    return [Hole(start, end, variable)] if bracketed or start < end else []


def node_hole(document: Document, node: ast.AST | None, variable: str) -> list[Hole]:
    return [Hole(document.start(node), document.end(node), variable)] if node else []


def decorators_hole(document: Document, node: Any, variable: str = "") -> list[Hole]:
    """Left out by default, since an anchor need not spell them out."""
    if not getattr(node, "decorator_list", None):
        return []
    return [Hole(document.start(node), document.keyword_start(node), variable, "@{}\n" if variable else "")]


def argument_holes(document: Document, value: ast.AST | None) -> list[Hole]:
    if isinstance(value, ast.Await):
        value = value.value
    if not isinstance(value, ast.Call) or document.source(value.func).partition(".")[0] in _SAYS_NOTHING:
        return []
    return list_hole(document, value, "$$$ARGS")


def sketch(document: Document, node: Any, *, loosest: bool = False) -> list[Hole]:
    """The holes that leave of a statement or an entry only what identifies it."""
    if blocks := list(blocks_of(node)):
        holes = [block_hole(document, *block) for block in blocks]
        if isinstance(node, DEFINITIONS):
            holes += decorators_hole(document, node) + list_hole(document, node, "$$$PARAMETERS")
        return holes + node_hole(document, getattr(node, "returns", None), "$RETURNS")
    if isinstance(node, ast.ImportFrom):
        return list_hole(document, node, "$$$NAMES")
    if isinstance(node, ast.Assert):
        return node_hole(document, node.msg, "$MESSAGE")
    if isinstance(node, Parameter):
        annotation = node.arg and node.arg.annotation
        return node_hole(document, annotation, "$TYPE") + node_hole(document, node.default, "$DEFAULT")
    is_named = (isinstance(node, ast.keyword) and node.arg) or (isinstance(node, Pair) and node.key)
    holes = argument_holes(document, getattr(node, "value", None)) if isinstance(node, ast.stmt) else []
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign)
    if is_named or (is_assignment and (loosest or (not holes and "\n" in document.source(node)))):
        return node_hole(document, node.value, "$VALUE")
    return holes


def shared_holes(
    old: Document, olds: Sequence[Any], new: Document, news: Sequence[Any], names: Names
) -> tuple[list[Splice], list[Splice]]:
    """For code that a change only moves or wraps: the same metavariable on both sides."""
    sharing = _Sharing(old, new, news, names)
    sharing.visit_run(olds, is_whole_block=False)
    return sharing.old_parts, sharing.new_parts


class _Sharing:
    def __init__(self, old: Document, new: Document, news: Sequence[Any], names: Names) -> None:
        self.old, self.new, self.names = old, new, names
        self.old_parts: list[Splice] = []
        self.new_parts: list[Splice] = []
        self._inner = [node for root in news for node in _outside_strings(root)]
        self._blocks = [news, *(block for node in self._inner for _, block in blocks_of(node))]
        self._keys = {id(node): key_of(node) for block in self._blocks for node in block}

    def _share(self, olds: list[Hole], news: list[Hole]) -> bool:
        taken = any(h.start < part.end and part.start < h.end for h in news for part in self.new_parts)
        if taken or [hole.variable for hole in olds] != [hole.variable for hole in news]:
            return False
        for left, right in zip(olds, news, strict=True):
            name = left.variable and self.names(left.variable)
            self.old_parts.append(left.splice(name))
            self.new_parts.append(right.splice(name))
        return True

    def _twin_run(self, run: Sequence[Any]) -> Sequence[Any] | None:
        keys = [*map(key_of, run)]
        twins = [
            block[at : at + len(run)]
            for block in self._blocks
            for at in range(len(block))
            if [self._keys[id(node)] for node in block[at : at + len(run)]] == keys
        ]
        return twins[0] if len(twins) == 1 else None

    def visit_run(
        self, run: Sequence[Any], *, is_whole_block: bool, address: tuple[Any, ...] = ("body",)
    ) -> None:
        twin = self._twin_run(run) if isinstance(run[0], ast.stmt) else None
        if twin and is_whole_block:
            if self._share([block_hole(self.old, address, run)], [block_hole(self.new, address, twin)]):
                return
        elif twin and len(run) > 2:  # Its ends must be spelled out, or the run would have no bounds.
            sides = ((self.old, run), (self.new, twin))
            if self._share(
                *([Hole(*lines_span(document, nodes[1:-1]), "$$$BETWEEN")] for document, nodes in sides)
            ):
                run = [run[0], run[-1]]
        for node in run:
            self._visit(node)

    def _visit(self, node: Any) -> None:
        if isinstance(node, ast.JoinedStr):
            return
        if isinstance(node, DEFINITIONS):
            self._share_signature(node)
        elif isinstance(node, ast.Call) and (node.args or node.keywords):
            arguments = key_of([*node.args, *node.keywords])
            twins = [
                n
                for n in self._inner
                if isinstance(n, ast.Call) and key_of([*n.args, *n.keywords]) == arguments
            ]
            holes = argument_holes(self.old, node)
            if holes and len(twins) == 1 and self._share(holes, list_hole(self.new, twins[0], "$$$ARGS")):
                return
        blocks = list(blocks_of(node))
        for address, block in blocks:
            self.visit_run(block, is_whole_block=True, address=address)
        for child in () if isinstance(node, DEFINITIONS) else ast.iter_child_nodes(node):
            if isinstance(child, ast.expr | ast.keyword):
                self._visit(child)

    def _share_signature(self, node: Any) -> None:
        twin = next((each for each in self._blocks[0] if isinstance(each, DEFINITIONS)), None)
        if twin is None:
            return
        sides = ((self.old, node), (self.new, twin))
        if key_of(node.decorator_list) == key_of(twin.decorator_list):
            self._share(*(decorators_hole(d, n, "$$$DECORATORS") for d, n in sides))
        if (
            isinstance(node, FUNCTIONS)
            and isinstance(twin, FUNCTIONS)
            and key_of(node.args) == key_of(twin.args)
        ):
            self._share(*(list_hole(d, n, "$$$PARAMETERS") for d, n in sides))


def _outside_strings(node: ast.AST) -> Iterable[ast.AST]:
    yield node
    for child in () if isinstance(node, ast.JoinedStr) else ast.iter_child_nodes(node):
        yield from _outside_strings(child)


def blank_lines_above(document: Document, offset: int) -> int:
    head = document.text[: line_start(document.text, offset)]
    return min(head[len(head.rstrip()) :].count("\n") - 1, 2) if head.strip() else 0
