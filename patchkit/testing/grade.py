"""What a patch's test results amount to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from patchkit.report.model import count_of
from patchkit.testing.proof import Proof
from patchkit.testing.results import Case, Outcome, Results

PASSED, PROVED, FAILED, NOT_PROVED = "passed", "proved", "failed", "not proved"
SKIPPED, NO_TESTS, DESELECTED, NOT_TESTED = "skipped", "no tests", "deselected", "not tested"


class Grade(NamedTuple):
    id: str
    result: str
    cases: Sequence[Case] = ()
    problem: str = ""  # A failure that is no single test's.
    proof: Proof | None = None

    def count(self, *outcomes: Outcome) -> int:
        return sum(case.outcome in outcomes for case in self.cases)

    @property
    def failures(self) -> list[str]:
        """A line for each cause, however many tests it hit."""
        causes: dict[str, list[str]] = {}
        for case in self.cases:
            if case.outcome.is_bad:
                causes.setdefault(case.message, []).append(case.test)
        lines = [
            f"{tests[0]}{f' and {len(tests) - 1} more' if tests[1:] else ''}: {message}"
            for message, tests in causes.items()
        ]
        if self.problem:
            lines.append(f"{self.id}: {self.problem}")
        if self.proof and not self.proof.holds:
            lines.append(f"{self.id} is not proved: {self.proof.reason}")
        return lines

    @property
    def notes(self) -> list[str]:
        reasons = Counter(case.message for case in self.cases if case.outcome is Outcome.SKIPPED)
        notes = [f"{self.id}: {count_of(n, 'test')} skipped: {why}" for why, n in reasons.items()]
        if self.result == NO_TESTS:
            notes.append(f"{self.id} has no test_*.py, so nothing shows that it works")
        if self.proof and self.proof.holds:
            notes.append(f"{self.id} is proved: {self.proof.reason}")
        return notes

    def with_proof(self, proof: Proof) -> Grade:
        return self._replace(proof=proof, result=PROVED if proof.holds else NOT_PROVED)


def grade(patch_id: str, results: Results, *, skips_fail: bool = False) -> Grade:
    """For a patch that has test files."""
    own = results.of(patch_id)
    cases = [
        case._replace(outcome=Outcome.FAILED, message=f"skipped, which --require-gpu forbids: {case.message}")
        if skips_fail and case.outcome is Outcome.SKIPPED
        else case
        for case in own.cases
    ]
    unfinished = f"pytest ended before {len(own.unreached)} of its tests had run" if own.unreached else ""
    if any(case.outcome.is_bad for case in cases):
        return Grade(patch_id, FAILED, cases, unfinished)
    if unfinished:
        return Grade(patch_id, NOT_TESTED, cases, unfinished)
    if cases:
        return Grade(patch_id, PASSED if own.having(Outcome.PASSED) else SKIPPED, cases)
    if own.deselected:
        return Grade(patch_id, DESELECTED)
    return Grade(patch_id, NOT_TESTED, problem=own.crash or "pytest found no test in its test_*.py files")
