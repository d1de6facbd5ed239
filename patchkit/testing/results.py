"""What one pytest process found, from the plugin's log."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, NamedTuple


class Outcome(str, Enum):
    """From best to worst."""

    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"  # In the test's body, and not by an import.
    ERROR = "error"

    @property
    def is_bad(self) -> bool:
        return self in (Outcome.FAILED, Outcome.ERROR)


class Case(NamedTuple):
    test: str  # pytest's node id, which begins with the patch's id.
    outcome: Outcome
    message: str = ""
    details: str = ""
    seconds: float = 0.0


class Results(NamedTuple):
    cases: list[Case]
    deselected: list[str]
    unreached: list[str]  # Selected, but pytest ended first.
    crash: str  # Empty if pytest ended in good order.

    def of(self, patch_id: str) -> Results:
        def owns(test: str) -> bool:
            return test.partition("/")[0] == patch_id

        cases = [case for case in self.cases if owns(case.test)]
        return Results(cases, [*filter(owns, self.deselected)], [*filter(owns, self.unreached)], self.crash)

    def having(self, *outcomes: Outcome) -> list[Case]:
        return [case for case in self.cases if case.outcome in outcomes]


_ORDERLY_EXITS = (0, 1, 2, 5)  # All passed, some failed, stopped early, no tests.
_BY_RANK = list(Outcome)


def results_of(events: Iterable[Mapping[str, Any]], exit_status: int) -> Results:
    cases: dict[str, Case] = {}
    lists: dict[str, list[str]] = {"collected": [], "deselected": []}
    running, finished = "", False
    for event in events:
        kind = event["event"]
        if kind in lists:
            lists[kind] += event["tests"]
        elif kind == "started":
            running = event["test"]
        elif kind == "finished":
            finished = True
        elif kind == "result":
            case = Case(*(event[field] for field in Case._fields))._replace(outcome=Outcome(event["outcome"]))
            # A test reports again if its teardown or a subtest fails, and the worst counts.
            cases[case.test] = max(cases.get(case.test, case), case, key=lambda c: _BY_RANK.index(c.outcome))

    is_explained = exit_status in (0, 5) or any(case.outcome.is_bad for case in cases.values())
    crash = ""
    if not (finished and exit_status in _ORDERLY_EXITS and is_explained):
        how = f"was killed by signal {-exit_status}" if exit_status < 0 else f"exited with {exit_status}"
        crash = f"pytest {how}" + ("" if finished else " before it had finished")
        if running and running not in cases:
            cases[running] = Case(running, Outcome.ERROR, crash)
    unreached = [test for test in dict.fromkeys(lists["collected"]) if test not in cases]
    return Results(list(cases.values()), lists["deselected"], unreached, crash)
