"""`patchkit apply`: bring the target to its originals plus the recorded and the selected patches."""

from __future__ import annotations

import os

from patchkit.commands.request import Request
from patchkit.commands.shared.judgement import Judgement
from patchkit.commands.shared.site import open_site
from patchkit.plan.verdict import State, Verdict
from patchkit.report.model import Report, count_of, tally


def run(request: Request) -> Report:
    with open_site(request, writing=not request.dry_run) as site:
        judgement = Judgement.of_request(site, request)
        if (unchanged := _as_last_time(judgement)) is not None:
            return Report(
                [site.report(unchanged)], judgement.notes, summary=f"{tally(unchanged)}; nothing to write"
            )

        verdicts = judgement.verdicts(force=request.force)
        failures = judgement.failures(verdicts)
        staying = {patch.id for patch in judgement.patches}
        leaving = [each for each in site.applied if each not in staying]
        if failures or not all(verdict.state.holds for verdict in verdicts):
            summary = f"{tally(verdicts)}; nothing was changed"
            return Report([site.report(verdicts)], judgement.notes, failures, summary, ok=False)

        files = count_of(sum(map(len, judgement.plan.files.values())), "file")
        if request.dry_run:
            notes = [*judgement.notes, *(f"{each} would be taken out" for each in leaving)]
            return Report(
                [site.report(verdicts)],
                notes,
                summary=f"{tally(verdicts)}; dry run, {files} would be patched",
            )
        if not leaving and _only_an_unwritable_receipt_differs(judgement, verdicts):
            note = "the target is read-only, so this selection is not recorded for `verify --applied`"
            summary = f"{tally(verdicts)}; nothing to write"
            return Report([site.report(verdicts)], [*judgement.notes, note], summary=summary)
        from patchkit.commands.shared.commit import as_applied, commit

        outcome = f"{files} patched" if commit(judgement) else "nothing to write"
        verdicts = as_applied(verdicts)
        notes = [*judgement.notes, *(f"{each} was taken out" for each in leaving)]
        return Report([site.report(verdicts)], notes, summary=f"{tally(verdicts)}; {outcome}")


def _only_an_unwritable_receipt_differs(judgement: Judgement, verdicts: list[Verdict]) -> bool:
    """A container whose code is right already must start, even if it cannot note that down."""
    site = judgement.site
    return (
        not os.access(site.vllm.location.state.parent, os.W_OK)
        and not site.interrupted
        and all(verdict.state is not State.READY for verdict in verdicts)
        and all(
            judgement.is_on_disk(each, {*each.tracked, *judgement.files_of(each)})
            for each in site.distinct_installs
        )
    )


def _as_last_time(judgement: Judgement) -> list[Verdict] | None:
    """The recorded verdicts, if neither the request nor any file has changed. Parses no source file."""
    site = judgement.site
    if (
        site.vllm.receipt is None
        or site.interrupted
        or site.replaced
        or site.vllm.receipt.fingerprint != judgement.fingerprint
    ):
        return None
    verdicts = [entry.verdict for entry in site.entries.values()]
    return verdicts if verdicts == [site.checked_by_hash(entry) for entry in site.entries.values()] else None
