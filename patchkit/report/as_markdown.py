"""A report for a CI job summary."""

import re
from collections.abc import Sequence

from patchkit.plan.verdict import State
from patchkit.report.model import Report, printable

_FAILING = {state.value for state in State if not state.holds}
_MARKUP = re.compile(r"[\\`*_\[\]<>|#&~!$@]|(?<=:)/|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?!\d)")


def escaped(text: str) -> str:
    """Text that cannot become structure, a link or a mention."""
    return _MARKUP.sub(r"\\\g<0>", printable(text).strip())


def as_markdown(report: Report) -> str:
    title = report.targets[0].title if len(report.targets) == 1 else "vLLM releases"
    blocks = [f"## patchkit: {escaped(title)}"]
    if table := report.main_table():
        rows = [table.header, *table.rows]
        lines = [
            f"| {' | '.join(f'**{cell}**' if cell in _FAILING else escaped(cell) for cell in row)} |"
            for row in rows
        ]
        blocks.append("\n".join([lines[0], "|" + "---|" * len(table.header), *lines[1:]]))
    for heading, details in report.findings():
        blocks += [escaped(heading), *([_fenced(details)] if details else [])]
    blocks += [f"Note: {escaped(note)}" for note in report.notes]
    blocks += [f"**Error:** {escaped(failure)}" for failure in report.failures]
    blocks.append(escaped(report.summary))
    if report.advice:
        blocks += ["### What to do", "\n".join(f"- {_with_commands(line)}" for line in report.advice)]
    return "\n\n".join(blocks)


def _with_commands(advice: str) -> str:
    """Advice is patchkit's own text, in which backticks mark a command."""
    parts = advice.split("`")
    return " ".join(
        f"`{printable(part)}`" if n % 2 else escaped(part) for n, part in enumerate(parts) if part
    )


def _fenced(lines: Sequence[str]) -> str:
    text = "\n".join(map(printable, lines))
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}diff\n{text}\n{fence}"
