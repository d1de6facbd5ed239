"""The order and wording of a report for people, shared by the terminal and by logs."""

from collections.abc import Iterator
from typing import NamedTuple

from patchkit.report.model import Report, Table, printable


class Line(NamedTuple):
    text: str
    style: str = ""


def diff_lines(diff: bytes) -> Iterator[Line]:
    for line in diff.decode("utf-8", "replace").replace("\r\n", "\n").split("\n")[:-1]:
        yield Line(printable(line), _diff_style(line))


def _diff_style(line: str) -> str:
    if line.startswith(("diff ", "--- ", "+++ ")):
        return "bold"
    return {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")


def layout(report: Report) -> Iterator[Line | Table]:
    if len(report.targets) == 1:
        yield Line(printable(report.targets[0].title), "bold")
    yield from (Line(f"note: {printable(note)}", "yellow") for note in report.notes)
    if (table := report.main_table()) and not (report.diff is not None and report.ok):
        yield Table([*map(printable, table.header)], [[*map(printable, row)] for row in table.rows])
    yield from diff_lines(report.preview)
    yield from (Line(printable(line), _diff_style(line)) for line in report.lines)
    for heading, details in report.findings():
        yield Line("")
        yield Line(printable(heading), "bold red")
        yield from (Line(f"    {printable(line)}", _diff_style(line)) for line in details)
    if report.findings():
        yield Line("")
    yield from (Line(f"error: {printable(failure)}", "bold red") for failure in report.failures)
    if report.summary:
        yield Line(printable(report.summary), "bold green" if report.ok else "bold red")
    if report.advice:
        yield from (Line(""), Line("What to do:", "bold"))
        yield from (Line(f"  {printable(line)}") for line in report.advice)
