"""The code in a patch: Python with `$NAME` and `$$$NAME`, parsed once."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from patchkit import limits
from patchkit.rewrite.document import BLOCK_FIELDS, PARSE_ERRORS, Document, describe, parse
from patchkit.rewrite.lexing import code_tokens, indent_at, reindent_lines, tokens, with_newlines
from patchkit.rewrite.shape import (
    ONE_PREFIX,
    RUN_PREFIX,
    One,
    Shape,
    listed,
    run_name,
    weight,
    with_metavariables,
)

_VARIABLE = re.compile(r"(\$|\$\$\$)([A-Za-z_][A-Za-z0-9_]*)")
_OPERATOR = re.compile(r"\s*(and|or)\b")


class PatternError(Exception):
    """Its text completes a sentence about the key that holds the pattern."""


@dataclass(frozen=True, eq=False)
class Pattern:
    """Its document is the code at column 0, with a placeholder name for each metavariable."""

    document: Document
    variables: frozenset[str]

    @property
    def statements(self) -> list[ast.stmt]:
        return self.document.tree.body

    @cached_property
    def block(self) -> list[Any]:
        """The shape, read as statements."""
        shapes: list[Any] = with_metavariables(self.statements)
        return shapes

    @cached_property
    def expression(self) -> Shape | One | None:
        """The shape, read as one expression, if it is one."""
        if len(self.statements) != 1 or run_name(self.statements[0]):
            return None
        only = self.statements[0]
        return with_metavariables(only.value) if isinstance(only, ast.Expr) else None

    @cached_property
    def weight(self) -> int:
        return weight(self.block if self.expression is None else self.expression)

    @cached_property
    def words(self) -> list[str]:
        """Some names that any matching text must contain, the longest first."""
        words = {
            word
            for word in code_tokens(self.document.text)
            if word.isascii() and word.isidentifier() and not word.startswith((ONE_PREFIX, RUN_PREFIX))
        }
        return sorted(words - {"else", "elif", "finally"}, key=lambda word: (-len(word), word))[:3]


@lru_cache(maxsize=8192)
def parse_pattern(code: str) -> Pattern:
    text, used = _with_placeholders(_dedented(with_newlines(code)))
    document = Document(text)
    try:
        document.tree = parse(text)
    except PARSE_ERRORS as error:
        raise PatternError(f"is not Python: {describe(error)}. {_syntax_hint(code, error)}") from error
    if _count_placeholders(document.tree) != len(used):
        raise PatternError(
            "has a metavariable where none can stand. $NAME is one whole expression; $$$NAME is a run of "
            "statements, decorators, arguments, parameters, items, imported names or operands of and/or"
        )
    return Pattern(document, frozenset(used))


def _syntax_hint(code: str, error: BaseException) -> str:
    if "f-string" in str(error) and "$" in code:
        return "A metavariable cannot stand inside a string"
    if code.rstrip().endswith(":"):
        return "Give the whole statement, with $$$BODY for its block"
    return "Write an expression or whole statements, or use find-text for anything else"


def _dedented(code: str) -> str:
    first = next((token for token in tokens(code) if token.lastgroup != "comment"), None)
    first = first or next(tokens(code), None)
    if first is None:
        return ""
    if first[0] == "elif":  # In the tree it is an `if`.
        code = code[: first.start()] + code[first.start() + 2 :]
    code = reindent_lines(code, indent_at(code, first.start()), "")
    return code.rstrip(" \t").removesuffix("\n")


def _with_placeholders(code: str) -> tuple[str, list[str]]:
    """Valid Python: a run is spelled as whatever its bracket allows at that point."""
    if "$" not in code:
        return code, []
    pieces: list[str] = []
    used: list[str] = []
    # For each open bracket: its character, its run placeholders so far, and whether it has had a keyword.
    brackets: list[tuple[str, list[int], set[str]]] = [("", [], set())]
    copied, previous = 0, ""
    for token in tokens(code):
        bracket, runs, seen = brackets[-1]
        if token.lastgroup == "open":
            brackets.append((token[0], [], set()))
        elif token.lastgroup == "close" and bracket:
            brackets.pop()
            if bracket == "{" and seen:
                for index in runs:
                    pieces[index] += ":0"
        elif token[0] == (":" if bracket == "{" else "=") or (token[0] == "**" and previous in ",({"):
            seen.add(token[0])
        elif token.lastgroup == "variable":
            variable = _VARIABLE.fullmatch(token[0])
            if variable is None:
                raise PatternError(f"has `{token[0]}`, which is no metavariable. Write $NAME or $$$NAME")
            used.append(token[0])
            prefix = RUN_PREFIX if variable[1] == "$$$" else ONE_PREFIX
            is_operand = previous in ("and", "or") or _OPERATOR.match(code, token.end())
            is_entry = prefix == RUN_PREFIX and not is_operand
            spelling = "=0" if is_entry and bracket == "(" and seen else ""
            pieces += [code[copied : token.start()], prefix + variable[2] + spelling]
            copied = token.end()
            if is_entry:
                runs.append(len(pieces) - 1)
        if token.lastgroup != "comment":
            previous = token[0]
    return "".join(pieces) + code[copied:], used


def _count_placeholders(tree: ast.Module) -> int:
    """Count those that stand in a valid place, and refuse a tree too deep to compare."""
    count = 0
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > limits.PATTERN_DEPTH:
            raise PatternError(f"is nested more than {limits.PATTERN_DEPTH} deep. Anchor on a part of it")
        if isinstance(node, ast.Name):
            count += node.id.startswith(ONE_PREFIX)
            continue
        for entries in (
            listed(node),
            *(getattr(node, key, None) for key in (*BLOCK_FIELDS, "decorator_list")),
        ):
            if isinstance(entries, list):
                count += sum(run_name(entry) is not None for entry in entries)
        pending += ((child, depth + 1) for child in ast.iter_child_nodes(node))
    return count
