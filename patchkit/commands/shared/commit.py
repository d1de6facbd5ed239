"""Hand a plan to the install layer, with the receipts that describe it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from patchkit.commands.shared.judgement import Judgement
from patchkit.commands.shared.site import Site
from patchkit.install.receipt import Options, Receipt, RecordedPatch
from patchkit.install.sync import Goal, sync
from patchkit.plan.verdict import State, Verdict


def as_applied(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return [v._replace(state=State.APPLIED) if v.state is State.READY else v for v in verdicts]


def commit(judgement: Judgement, reverted: Sequence[RecordedPatch] = ()) -> bool:
    """Whether anything had to be written."""
    site = judgement.site
    entries = [
        RecordedPatch(verdict, patch.package, patch.body)
        for patch, verdict in zip(judgement.patches, as_applied(judgement.plan.verdicts), strict=True)
    ]
    fingerprint = "" if reverted else judgement.fingerprint
    goals = []
    for installed in site.distinct_installs:
        files, is_vllm = judgement.files_of(installed), installed is site.vllm
        own = (
            (*entries, *reverted)
            if is_vllm
            else tuple(e for e in entries if site.installs.get(e.package) is installed)
        )
        if is_vllm or files or installed.receipt or installed.interrupted:
            receipt = Receipt(installed.location.stamp, judgement.options, own, fingerprint, {})
            goals.append(Goal(installed, files, receipt, keep_receipt=is_vllm or bool(files)))
    return sync(goals)


def clear(site: Site) -> bool:
    """Take everything out. Needs no plan, so it works whatever the recorded patches say."""
    touched = [e for e in site.distinct_installs if e is site.vllm or e.receipt or e.interrupted]
    return sync(
        [Goal(e, {}, Receipt(e.location.stamp, Options(), (), "", {}), keep_receipt=False) for e in touched]
    )
