"""The state of one patch on one target or release."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class State(str, Enum):
    """In order of precedence: the first that fits is the patch's state."""

    NOT_APPLICABLE = "not-applicable"
    UPSTREAM = "upstream"
    UNCHECKED = "unchecked"
    MODIFIED = "modified"
    CONFLICT = "conflict"
    DRIFTED = "drifted"
    AMBIGUOUS = "ambiguous"
    UNRESOLVED = "unresolved"
    UNVERIFIED = "unverified"
    APPLIED = "applied"
    READY = "ready"

    @property
    def holds(self) -> bool:
        return self in (State.NOT_APPLICABLE, State.UPSTREAM, State.APPLIED, State.READY)

    @property
    def changes_files(self) -> bool:
        return self in (State.UNVERIFIED, State.APPLIED, State.READY)


class Verdict(NamedTuple):
    id: str
    state: State
    reason: str = ""
    files: tuple[str, ...] = ()  # Those that it changes.
    details: tuple[str, ...] = ()  # Lines of diagnosis.


class Plan(NamedTuple):
    verdicts: list[Verdict]
    files: dict[str, dict[str, bytes | None]]  # By package and path; None deletes.
