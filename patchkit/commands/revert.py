"""`patchkit revert`: take patches out, using only what the receipt holds."""

from patchkit.commands.request import Request
from patchkit.commands.shared.commit import as_applied, clear, commit
from patchkit.commands.shared.judgement import Judgement
from patchkit.commands.shared.site import Site, open_site
from patchkit.errors import Refused
from patchkit.plan.verdict import State, Verdict
from patchkit.registry.selection import check_known
from patchkit.report.model import Report, count_of


def run(request: Request) -> Report:
    with open_site(request, writing=True) as site:
        if site.entries:  # Or the last revert, finished or not, took every id away; a repeat is no error.
            check_known(request.only, site.entries, "--only", hint="`patchkit status` shows what is applied")
        leaving = [each for each in site.applied if each in request.only or not request.only]
        if not request.force and (modified := site.all_modified()):
            return Report(
                [site.report(modified)], site.target.warnings, summary="nothing was changed", ok=False
            )

        staying = []
        if not request.only or not site.entries or (leaving and leaving == site.applied):
            clear(site)
        elif leaving or site.interrupted:
            staying = _revert_some(site, leaving)
        gone = [_reverted(site, each) for each in leaving]
        summary = f"{count_of(len(leaving), 'patch')} reverted" if leaving else "nothing to revert"
        return Report([site.report([*gone, *staying])], site.target.warnings, summary=summary)


def _reverted(site: Site, patch_id: str) -> Verdict:
    package = site.entries[patch_id].package
    if package in site.installs:
        return Verdict(patch_id, State.READY, "reverted")
    return Verdict(patch_id, State.UNCHECKED, f"taken off the receipt only: {package} is not installed here")


def _revert_some(site: Site, leaving: list[str]) -> list[Verdict]:
    staying = [patch for patch in site.recorded({}).values() if patch.id not in leaving]
    needs = [
        f"{patch.id} requires {each}. Revert both, with --only {each} --only {patch.id}"
        for patch in staying
        for each in patch.requires
        if each in leaving and site.entries[patch.id].verdict.state is State.APPLIED
    ]
    if needs:
        raise Refused("\n".join(needs))
    judgement = Judgement.of_receipt(site, staying)
    if broken := [verdict for verdict in judgement.plan.verdicts if not verdict.state.holds]:
        raise Refused(
            "\n".join(f"{v.id} would not hold afterwards: {v.reason}. Revert it too" for v in broken)
        )
    # The gate checks what the last `apply` selected, so the receipt goes on naming these.
    out = [e for each, e in site.entries.items() if each in leaving or e.verdict.state is State.READY]
    commit(judgement, [entry._replace(verdict=Verdict(entry.verdict.id, State.READY)) for entry in out])
    return as_applied(judgement.plan.verdicts)
