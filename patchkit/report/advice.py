"""What to do about a matrix of patches and releases."""

from collections.abc import Sequence
from itertools import takewhile

from patchkit.plan.verdict import State
from patchkit.registry.patch import Patch
from patchkit.report.model import TargetReport

_BROKEN = (State.CONFLICT, State.DRIFTED, State.AMBIGUOUS, State.UNRESOLVED)


def advise(patches: Sequence[Patch], releases: Sequence[TargetReport]) -> list[str]:
    """`releases` are oldest first, each with a verdict for each patch, in order."""
    advice = []
    for index, patch in enumerate(patches):
        row = [(release.version, release.verdicts[index].state) for release in releases]
        port = f"`patchkit port {patch.id} --to"
        fixed = [version for version, _ in takewhile(lambda cell: cell[1] is State.UPSTREAM, reversed(row))]
        if fixed:
            record = "" if patch.fixed_in else f"; {port} {fixed[-1]}` records that"
            advice.append(
                f"{patch.id} can be dropped from {patch.fixed_in or fixed[-1]} on: it is upstream{record}"
            )
        sound = list(takewhile(lambda cell: cell[1] not in _BROKEN, row))
        if wider := [version for version, state in sound if state is State.UNVERIFIED]:
            advice.append(
                f"{patch.id} also holds up to {wider[-1]}: widen its range with {port} {wider[-1]}`"
            )
        if len(sound) < len(row):
            version, state = row[len(sound)]
            advice.append(f"{patch.id} first breaks on {version} ({state.value}): try {port} {version}`")
    return advice
