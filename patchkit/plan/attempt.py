"""Try one patch's edits on a snapshot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from packaging.version import Version

from patchkit.errors import PatchkitError
from patchkit.plan.snapshot import Snapshot
from patchkit.registry.patch import Patch
from patchkit.registry.versions import covered, neighbours, specifier
from patchkit.rewrite.edit import Edit
from patchkit.rewrite.failure import Drifted, EditFailure


class Step(NamedTuple):
    """An edit that was made: one of the patch's own, or a fallback."""

    edit: Edit
    discarded: Any


class Miss(NamedTuple):
    number: int  # Of the edit in its patch, from 1.
    edit: Edit
    failure: EditFailure
    snapshot: Snapshot


class Attempt(NamedTuple):
    snapshot: Snapshot
    steps: list[Step]
    already_there: list[int]
    misses: list[Miss]
    dropped: list[Miss]  # Optional edits that found no place.

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(file for step in self.steps for file in step.edit.files))


def attempt_patch(patch: Patch, version: Version, snapshot: Snapshot, platform: str = "") -> Attempt:
    """Between two releases, the edits for each are tried and the code decides."""
    releases = covered(patch.versions, version) or neighbours(version)
    attempts: list[Attempt] = []
    for edits in dict.fromkeys(edits_for(patch.edits, release, platform) for release in releases):
        try:
            attempts.append(attempt_edits(edits, snapshot))
        except PatchkitError as error:
            raise PatchkitError(f"{patch.id}: {error}") from error
        if attempts[-1].steps and not attempts[-1].misses:
            return attempts[-1]
    return min(attempts, key=lambda each: (not (each.already_there or each.misses), len(each.misses)))


def edits_for(edits: Sequence[Edit], release: Version, platform: str = "") -> tuple[tuple[int, Edit], ...]:
    def is_for_release(edit: Edit) -> bool:
        return not edit.versions or release in specifier(edit.versions)

    return tuple(
        (number, edit._replace(fallbacks=tuple(filter(is_for_release, edit.fallbacks))))
        for number, edit in enumerate(edits, 1)
        if is_for_release(edit) and (not platform or not edit.needed_on or platform in edit.needed_on)
    )


def attempt_edits(edits: Sequence[tuple[int, Edit]], snapshot: Snapshot) -> Attempt:
    """Goes on past a miss, so that every one is reported."""
    attempt = Attempt(snapshot, [], [], [], [])
    for number, edit in edits:
        miss: Miss | None = None
        for choice in (edit, *(each._replace(introduces=edit.introduces) for each in edit.fallbacks)):
            try:
                edited = attempt.snapshot.edited(choice)
            except Drifted as failure:
                miss = miss or Miss(number, choice, failure.with_traceback(None), attempt.snapshot)
                continue
            except EditFailure as failure:
                miss = Miss(number, choice, failure.with_traceback(None), attempt.snapshot)
                break
            miss = None
            if edited is None:
                attempt.already_there.append(number)
            else:
                attempt.steps.append(Step(choice._replace(fallbacks=()), edited.discarded))
                attempt = attempt._replace(snapshot=edited.snapshot)
            break
        if miss:
            (attempt.dropped if edit.optional else attempt.misses).append(miss)
    if all(edit.optional for _, edit in edits):  # Then the comments are the whole point.
        return attempt._replace(misses=attempt.dropped, dropped=[])
    return attempt
