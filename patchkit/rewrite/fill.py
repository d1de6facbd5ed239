"""Write new code: put what each metavariable captured in its place, text and comments intact."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from itertools import count

from patchkit.rewrite.compare import Captured
from patchkit.rewrite.document import Document
from patchkit.rewrite.failure import Unwritable
from patchkit.rewrite.lexing import (
    code_tokens,
    indent_at,
    line_end,
    line_start,
    next_line,
    reindent,
    reindent_lines,
    with_newlines,
)
from patchkit.rewrite.listing import Entry, join, list_span, listing_of
from patchkit.rewrite.search import Match
from patchkit.rewrite.shape import ONE_PREFIX, RUN_PREFIX, listed, run_name

_ONE = re.compile(rf"\b{ONE_PREFIX}(\w+)")
_RUN = re.compile(rf"{RUN_PREFIX}(\w+)")
_RUN_LINE = re.compile(
    rf"(?P<else>^[ \t]*else:\n)?^(?P<indent>[ \t]*)@?{RUN_PREFIX}(?P<name>\w+)(?P<comment>[ \t]*#.*)?$\n?",
    re.MULTILINE,
)


def is_block(capture: Captured) -> bool:
    """Whether the run is made of lines (statements or decorators), not of comma-separated entries."""
    return any(
        capture.entries is getattr(capture.owner, field, None)
        for field in ("body", "orelse", "finalbody", "decorator_list")
    )


def count_expressions(template: str) -> int:
    return len(_ONE.findall(template))


class Filler:
    """Fills templates that stand at column 0 with the captures of one match."""

    def __init__(self, document: Document, match: Match) -> None:
        self._document, self._match = document, match
        self.took_last_comment = False

    def fill(self, template: str, bracketed: Collection[int] = ()) -> str:
        """`bracketed` numbers those uses of a `$NAME` that get brackets."""
        if RUN_PREFIX in template:
            template = self._fill_lists(template)
        uses = count()

        def expression(found: re.Match[str]) -> str:
            node = self._match.captures[found[1]]
            old = indent_at(self._document.text, self._document.start(node))
            code = reindent(
                with_newlines(self._document.source(node)), old, indent_at(template, found.start())
            )
            return f"({code})" if next(uses) in bracketed else code

        filled = _ONE.sub(expression, template)
        if RUN_PREFIX in filled:
            filled = _RUN_LINE.sub(self._block, filled + "\n").removesuffix("\n")
        return filled

    def _fill_lists(self, template: str) -> str:
        while True:
            new = Document(template)
            lists = [node for node in ast.walk(new.tree) if any(map(run_name, listed(node) or ()))]
            if not lists:
                return template
            start, end, _ = list_span(new, lists[-1])
            template = template[:start] + self._list(new, lists[-1]) + template[end:]

    def _list(self, new: Document, node: ast.AST) -> str:
        indent = indent_at(new.text, list_span(new, node)[0])
        written = listing_of(new, node, indent)
        names = [found[1] if (found := _RUN.match(entry.code)) else None for entry in written.entries]
        runs: dict[str, Captured] = {name: self._match.captures[name] for name in names if name}
        if any(map(is_block, runs.values())):
            raise Unwritable("a run of statements cannot stand in a list")
        is_chain = isinstance(node, ast.BoolOp)
        if any(isinstance(run.owner, ast.BoolOp) != is_chain for run in runs.values()):
            raise Unwritable("a run of and/or operands and a run of a list's entries cannot change places")
        owner = next(iter(runs.values())).owner
        old = listing_of(self._document, owner, indent)

        # The entries that the anchor spells out pass their comments on to their successors.
        captured = [run for run in self._match.captures.values() if getattr(run, "owner", None) is owner]
        taken = {index for run in captured if not is_block(run) for index in range(run.start, run.stop)}
        spelled = [entry for index, entry in enumerate(old.entries) if index not in taken]
        in_order = iter(spelled if len(spelled) == names.count(None) else ())

        entries: list[Entry] = []
        for name, entry in zip(names, written.entries, strict=True):
            if name:
                run = runs[name]
                source = old if run.owner is owner else listing_of(self._document, run.owner, indent)
                entries += source.entries[run.start : run.stop]
                continue
            entries.append(_successor(entry, spelled, next(in_order, None), indent))

        adds_brackets = isinstance(node, ast.ImportFrom) and old.bracketed and not written.bracketed
        bracketed = written.bracketed or adds_brackets
        layout = old if bracketed and (old.is_spread or not written.is_spread) and not is_chain else written
        layout = layout._replace(
            bracketed=bracketed, trailing_comma=layout.trailing_comma and layout.is_spread
        )
        text = join(entries, layout, indent, is_tuple=isinstance(node, ast.Tuple))
        return f"({text})" if adds_brackets else text

    def _block(self, found: re.Match[str]) -> str:
        document, run = self._document, self._match.captures[found["name"]]
        head, indent = found["else"] or "", found["indent"]
        comment = f"{indent}{found['comment'].strip()}\n" if found["comment"] else ""
        if not is_block(run):
            raise Unwritable(
                f"$$${found['name']} holds the entries of a list, so it cannot stand as statements"
            )
        if not run.nodes:
            return head + comment
        start, end = self._lines_of(run)
        code = with_newlines(document.text[start:end])
        if not document.starts_line(run.nodes[0]) and isinstance(run.nodes[0], ast.stmt):
            return f"{head}{comment}{indent}{code}\n"
        old = indent_at(document.text, document.start(run.nodes[0]))
        keyword = document.start(run.nodes[0])
        if isinstance(run.nodes[0], ast.If) and document.text.startswith("elif", keyword):
            if head and not comment and not found.string.startswith(indent, found.end()):
                return reindent_lines(code, old, indent_at(head, 0)) + "\n"
            code = with_newlines(document.text[start:keyword] + document.text[keyword + 2 : end])
        return head + comment + reindent_lines(code, old, indent) + "\n"

    def _lines_of(self, run: Captured) -> tuple[int, int]:
        """The run's lines, with the comments and blank lines around it that lie inside the match."""
        document, text, match = self._document, self._document.text, self._match
        first, last = run.nodes[0], run.nodes[-1]
        start, end = document.start(first), document.end(last)
        if not isinstance(first, ast.stmt):  # Decorators.
            rest = run.entries[run.stop :]
            stop = document.start(rest[0]) if rest else document.keyword_start(run.owner)
            return line_start(text, start), len(text[: line_start(text, stop)].rstrip())
        if document.starts_line(first):
            floor = document.end(run.entries[run.start - 1]) if run.start else 0
            start = lines_above(text, start, max(floor, line_start(text, match.start)), blank=True)
        if document.ends_line(last):
            self.took_last_comment |= end == match.end
            end = line_end(text, end)
            if (
                run.stop < len(run.entries)
                and (following := document.start(run.entries[run.stop])) < match.end
            ):
                end = line_start(text, following) - 1
                end -= text.startswith("\r\n", end - 1)
            elif end < match.end:
                end = _comments_below(text, end, indent_at(text, document.start(first)))
        return start, end


def _successor(new: Entry, spelled: list[Entry], counterpart: Entry | None, indent: str) -> Entry:
    """The new entry, with the comments and layout of the old one that it repeats or replaces."""
    if "#" in new.before or new.comment:
        return new
    words = code_tokens(new.code)
    if "#" not in new.code and (
        twin := next((old for old in spelled if code_tokens(old.code) == words), None)
    ):
        return twin
    is_named = words[1:2] in (["="], [":"])
    like = next((old for old in spelled if is_named and code_tokens(old.code)[:2] == words[:2]), counterpart)
    if like is None:
        return new
    indents = (each.before.rpartition("\n")[2] if "\n" in each.before else indent for each in (new, like))
    return like._replace(code=reindent(new.code, *indents))


def lines_above(text: str, offset: int, floor: int, *, blank: bool) -> int:
    """The start of the comment lines (and blank ones, if asked) that lead up to the line at `offset`."""
    start = line_start(text, offset)
    while start > floor:
        above = line_start(text, start - 1 - text.startswith("\r\n", start - 2))
        line = text[above:start].strip()
        if above < floor or not (line.startswith("#") or (blank and not line)):
            break
        start = above
    return start


def _comments_below(text: str, end: int, indent: str) -> int:
    """The end of the comment lines that close a block with this indentation."""
    while text.startswith(indent + "#", following := next_line(text, end)):
        end = line_end(text, following)
    return end
