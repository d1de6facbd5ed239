"""The result of a command, before it has a form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from patchkit.plan.verdict import State, Verdict


class TargetReport(NamedTuple):
    version: str
    verdicts: Sequence[Verdict]
    path: str = ""  # Empty for a release that is not installed.
    platform: str = ""
    assumed_version: str = ""

    @property
    def title(self) -> str:
        remarks = filter(None, (self.platform, self.assumed_version and f"taken as {self.assumed_version}"))
        bracket = ", ".join(remarks)
        return (
            f"vLLM {self.version}"
            + (f" ({bracket})" if bracket else "")
            + (f" at {self.path}" if self.path else "")
        )


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Report(NamedTuple):
    targets: Sequence[TargetReport]
    notes: Sequence[str] = ()
    failures: Sequence[str] = ()  # Of the run as a whole; a patch's own is in its verdict.
    summary: str = ""
    ok: bool = True
    advice: Sequence[str] = ()
    table: Table | None = None  # In place of the table of verdicts.
    lines: Sequence[str] = ()
    preview: bytes = b""  # A diff to read, among the rest.
    diff: bytes | None = None  # A diff that is the command's product, so it has standard output to itself.
    data: Mapping[str, Any] = {}  # More keys for --json.

    def main_table(self) -> Table | None:
        """A row for each patch: with its reason on one target, or as a matrix over several releases."""
        if self.table or not any(target.verdicts for target in self.targets):
            return self.table
        if len(self.targets) == 1:
            return Table(
                ["patch", "state", "reason"],
                [[v.id, v.state.value, v.reason] for v in self.targets[0].verdicts],
            )
        by_patch = zip(*(target.verdicts for target in self.targets), strict=True)
        rows = [[verdicts[0].id, *(verdict.state.value for verdict in verdicts)] for verdicts in by_patch]
        return Table(["patch", *(target.version for target in self.targets)], rows)

    def findings(self) -> list[tuple[str, Sequence[str]]]:
        """A heading and lines of detail for each failure that the table has no room for."""
        if len(self.targets) == 1:
            return [(f"{v.id} is {v.state.value}:", v.details) for v in self.targets[0].verdicts if v.details]
        groups: dict[tuple[str, State, str], list[tuple[str, Verdict]]] = {}
        for target in self.targets:
            for verdict in target.verdicts:
                if not verdict.state.holds:
                    groups.setdefault((verdict.id, verdict.state, verdict.reason), []).append(
                        (target.version, verdict)
                    )
        findings: list[tuple[str, Sequence[str]]] = []
        for (patch, state, reason), group in sorted(groups.items(), key=lambda group: group[0][0]):
            first, details = group[0][0], group[0][1].details
            lead = [f"on {first}:"] if details and len(group) > 1 else []
            versions = ", ".join(version for version, _ in group)
            findings.append((f"{patch} is {state.value} on {versions}: {reason}", [*lead, *details]))
        return findings


def count_of(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "es" if noun.endswith("ch") else "s")


def tally(verdicts: Iterable[Verdict]) -> str:
    counts = Counter(verdict.state for verdict in verdicts)
    return (
        ", ".join(f"{counts[state]} {state.value}" for state in reversed(State) if counts[state])
        or "no patches"
    )


def printable(text: str) -> str:
    """Text from a patch or a file, with nothing in it that a terminal or a log would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\t" else repr(char)[1:-1] for char in text)
