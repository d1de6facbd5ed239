"""Write a report in the form that was asked for and that suits the stream."""

import sys
from collections.abc import Iterable
from typing import TextIO

from patchkit.report.layout import Line, diff_lines, layout
from patchkit.report.model import Report, Table, printable


def write_report(report: Report, form: str) -> None:
    if form == "json":
        from patchkit.report.as_json import as_json

        print(as_json(report))
    elif form == "markdown":
        from patchkit.report.as_markdown import as_markdown

        print(as_markdown(report))
    elif report.diff is None:
        _write(layout(report), sys.stdout)
    else:
        _write(layout(report), sys.stderr)
        if sys.stdout.isatty():
            _write(diff_lines(report.diff), sys.stdout)
        else:
            sys.stdout.buffer.write(report.diff)


def write_error(message: str, form: str) -> None:
    lines = message.split("\n")
    # An indented line goes on with the error above it.
    _write(
        [Line(printable(line if line[:1] in " " else f"error: {line}"), "red") for line in lines], sys.stderr
    )
    if form == "json":
        write_report(Report([], failures=lines, ok=False), form)


def _write(parts: Iterable[Line | Table], stream: TextIO) -> None:
    if stream.isatty():
        from patchkit.report.terminal import show

        show(parts, stream)
        return
    # In a log or a pipe, a row is one unwrapped line, so that grep finds it whole.
    for part in parts:
        if isinstance(part, Line):
            print(part.text, file=stream)
            continue
        widths = [max(map(len, column)) for column in zip(part.header, *part.rows, strict=True)]
        for row in (part.header, *part.rows):
            print("  ".join(map(str.ljust, row, widths)).rstrip(), file=stream)
