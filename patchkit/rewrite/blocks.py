"""The rewrites that change block structure, done by libcst. Slow to import, so import it only when needed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from patchkit.rewrite.failure import Unwritable
from patchkit.rewrite.shape import RUN_PREFIX


def lay_out(code: str, indent_unit: str, empty_runs: Collection[str]) -> str:
    """New code with the file's own indentation step, each run on a line of its own, and empty runs gone."""
    module = _parse(code).visit(_LayOut(empty_runs))
    return module.with_changes(default_indent=indent_unit).code.removesuffix("\n")


def unfold(code: str, line: int, indent_unit: str) -> str:
    """The same code, with the `if x: y`, `a; b` or `elif` on that line opened up into a block."""
    wrapper = MetadataWrapper(_parse(code, indent_unit), unsafe_skip_copy=True)
    return wrapper.visit(_Unfold(line)).code.removesuffix("\n")


def _parse(code: str, indent_unit: str | None = None) -> cst.Module:
    config = cst.PartialParserConfig(default_indent=indent_unit) if indent_unit else cst.PartialParserConfig()
    try:
        return cst.parse_module(code + "\n", config)
    except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
        raise Unwritable("libcst cannot read the statement. Use find-text for this edit") from error


def _one_per_line(
    statements: Sequence[cst.BaseSmallStatement], last: cst.TrailingWhitespace
) -> list[cst.SimpleStatementLine]:
    lines = [
        cst.SimpleStatementLine([s.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)]) for s in statements
    ]
    return [*lines[:-1], lines[-1].with_changes(trailing_whitespace=last)]


class _Opener(cst.CSTTransformer):
    """Gives each statement of the chosen lines a line of its own."""

    def chooses(self, node: cst.SimpleStatementLine | cst.SimpleStatementSuite) -> bool:
        raise NotImplementedError

    def keep(self, lines: list[cst.SimpleStatementLine]) -> list[cst.SimpleStatementLine]:
        return lines

    def leave_SimpleStatementSuite(self, original_node: Any, updated_node: Any) -> Any:
        if not self.chooses(original_node):
            return updated_node
        return cst.IndentedBlock(
            self.keep(_one_per_line(updated_node.body, updated_node.trailing_whitespace))
        )

    def leave_SimpleStatementLine(self, original_node: Any, updated_node: Any) -> Any:
        if not self.chooses(original_node):
            return updated_node
        first, *rest = _one_per_line(updated_node.body, updated_node.trailing_whitespace)
        return cst.FlattenSentinel(
            self.keep([first.with_changes(leading_lines=updated_node.leading_lines), *rest])
        )


def _run_name(statement: cst.BaseSmallStatement) -> str | None:
    if isinstance(statement, cst.Expr) and isinstance(statement.value, cst.Name):
        word = statement.value.value
        return word.removeprefix(RUN_PREFIX) if word.startswith(RUN_PREFIX) else None
    return None


class _LayOut(_Opener):
    def __init__(self, empty_runs: Collection[str]) -> None:
        super().__init__()
        self._empty_runs = empty_runs

    def chooses(self, node: cst.SimpleStatementLine | cst.SimpleStatementSuite) -> bool:
        return any(map(_run_name, node.body))

    def keep(self, lines: list[cst.SimpleStatementLine]) -> list[cst.SimpleStatementLine]:
        return [line for line in lines if _run_name(line.body[0]) not in self._empty_runs]

    def leave_IndentedBlock(self, original_node: Any, updated_node: Any) -> Any:
        return updated_node.with_changes(indent=None)  # libcst writes `pass` for an empty one.

    def leave_Else(self, original_node: Any, updated_node: Any) -> Any:
        return updated_node if updated_node.body.body else cst.RemoveFromParent()

    leave_Finally = leave_Else


class _Unfold(_Opener):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, line: int) -> None:
        super().__init__()
        self._line = line

    def chooses(self, node: cst.CSTNode) -> bool:
        position = self.get_metadata(PositionProvider, node)
        return position.start.line <= self._line <= position.end.line

    def leave_If(self, original_node: Any, updated_node: Any) -> Any:
        branch = original_node.orelse
        if (
            not isinstance(branch, cst.If)
            or self.get_metadata(PositionProvider, branch).start.line != self._line
        ):
            return updated_node
        nested = updated_node.orelse.with_changes(leading_lines=())
        clause = cst.Else(cst.IndentedBlock([nested]), leading_lines=branch.leading_lines)
        return updated_node.with_changes(orelse=clause)
