"""Hand a plan to the install layer, with the receipts that describe it."""

from __future__ import annotations

from collections.abc import Sequence

from patchkit.commands.judgement import Judgement
from patchkit.commands.site import Site
from patchkit.install.receipt import Options, Receipt, RecordedPatch
from patchkit.install.sync import Goal, sync
from patchkit.plan.verdict import State


def commit(judgement: Judgement, reverted: Sequence[RecordedPatch] = ()) -> bool:
    """Whether anything had to be written."""
    site = judgement.site
    entries = [
        RecordedPatch(
            v._replace(state=State.APPLIED) if v.state is State.READY else v, patch.package, patch.body
        )
        for patch, v in zip(judgement.patches, judgement.plan.verdicts, strict=True)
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
            receipt = Receipt(installed.version, judgement.options, own, fingerprint, {})
            goals.append(Goal(installed, files, receipt, keep_receipt=is_vllm or bool(files)))
    return sync(goals)


def clear(site: Site) -> bool:
    """Take everything out. Needs no plan, so it works whatever the recorded patches say."""
    touched = [each for each in site.distinct_installs if each.receipt or each.interrupted]
    return sync(
        [Goal(each, {}, Receipt(each.version, Options(), (), "", {}), keep_receipt=False) for each in touched]
    )
