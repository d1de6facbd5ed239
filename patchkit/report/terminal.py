"""A report in colour, through rich. All text goes in as `Text`, so none of it is read as markup."""

from collections.abc import Iterable
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from patchkit.plan.verdict import State
from patchkit.report.layout import Line
from patchkit.report.model import Table

_STYLES = {state.value: "dim" if state.holds else "bold red" for state in State} | {
    "applied": "green",
    "patched": "green",
    "ready": "cyan",
    "affected": "bold red",
}


def show(parts: Iterable[Line | Table], stream: TextIO) -> None:
    console = Console(file=stream, highlight=False)
    with console:  # One write for the whole report.
        for part in parts:
            if isinstance(part, Line):
                console.print(Text(part.text, part.style), soft_wrap=True)
            else:
                for table in _fitted(part, console.width):
                    console.print(_rich_table(table))


def _fitted(table: Table, width: int) -> list[Table]:
    """A matrix that is too wide becomes several, each with the patches' names."""
    if table.header[-1] in ("reason", "summary", "result"):
        return [table]
    widths = [max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True)]
    groups: list[list[int]] = [[0]]
    for column in range(1, len(widths)):
        if len(groups[-1]) > 1 and sum(widths[each] for each in (*groups[-1], column)) > width:
            groups.append([0])
        groups[-1].append(column)
    return [
        Table([table.header[c] for c in group], [[row[c] for c in group] for row in table.rows])
        for group in groups
    ]


def _rich_table(table: Table) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, heading in enumerate(table.header, 1):
        shown.add_column(Text(heading), no_wrap=number < len(table.header), overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
    return shown
