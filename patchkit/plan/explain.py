"""Turn the edits that failed into a verdict."""

from collections.abc import Sequence

from patchkit.plan.attempt import Miss
from patchkit.plan.verdict import State, Verdict
from patchkit.rewrite.failure import Ambiguous, Drifted, Parted, Taken, Unwritable

_STATES = {
    Drifted: State.DRIFTED,
    Parted: State.DRIFTED,
    Taken: State.DRIFTED,
    Ambiguous: State.AMBIGUOUS,
    Unwritable: State.UNRESOLVED,
}
_MOST_DIAGNOSED = 10


def explain_misses(patch_id: str, misses: Sequence[Miss], *, thorough: bool) -> Verdict:
    def headline(miss: Miss) -> str:
        return f"edit {miss.number} ({miss.edit.place}): {miss.failure}"

    ranked = sorted(misses, key=lambda miss: list(_STATES).index(type(miss.failure)))
    details: list[str] = []
    for rank, miss in enumerate(ranked):
        if rank:
            details.append(headline(miss))
        if thorough and rank < _MOST_DIAGNOSED:
            details += _diagnosis(miss)
    return Verdict(patch_id, _STATES[type(ranked[0].failure)], headline(ranked[0]), details=tuple(details))


def _diagnosis(miss: Miss) -> list[str]:
    from patchkit.check import drift

    snapshot, edit = miss.snapshot, miss.edit
    document = snapshot.document(edit.file)
    if isinstance(miss.failure, Ambiguous) and document:
        return drift.describe_matches(document, edit, miss.failure.offsets)
    if not isinstance(miss.failure, Drifted):
        return []
    lines = drift.describe_drift(snapshot, document, edit)
    if snapshot.source.differs_from_record(edit.file):
        lines.append(f"{edit.file} differs from its RECORD hash: something else has patched it")
    return lines
