"""`patchkit verify`: does each patch hold, on the target or on releases that are not installed?"""

from __future__ import annotations

from patchkit.commands.judgement import Judgement
from patchkit.commands.request import Request
from patchkit.commands.site import Site, open_site
from patchkit.errors import PatchkitError
from patchkit.plan.verdict import State
from patchkit.report.model import Report, tally


def run(request: Request) -> Report:
    if request.vllm:
        if request.applied:
            raise PatchkitError(
                "--applied checks an install, and nothing is applied to a release. Drop one option"
            )
        from patchkit.commands.releases import verify_releases

        return verify_releases(request)
    with open_site(request) as site:
        if not request.applied or request.patches or request.only or request.skip or request.exact:
            return _verify(Judgement.of_request(site, request), request)
        if site.vllm.receipt is None:
            failure = (
                "no `apply` has run on this install, or it was reverted or reinstalled. Run `patchkit apply`"
            )
            return Report([site.report([])], site.target.warnings, [failure], ok=False)
        return _verify(_last_apply(site, request), request)


def _last_apply(site: Site, request: Request) -> Judgement:
    judgement = Judgement.of_receipt(site, site.recorded({}, reverted_too=True).values())
    options = judgement.options
    judgement.options = options._replace(
        selected=options.selected or tuple(site.entries),
        skip_link_check=options.skip_link_check or request.skip_link_check,
    )
    return judgement


def _verify(judgement: Judgement, request: Request) -> Report:
    site, verdicts = judgement.site, judgement.verdicts()
    failures = judgement.failures(verdicts)
    if request.exact and judgement.foreign:
        failures.append(
            f"recorded here but in no given registry: {', '.join(judgement.foreign)}. Run `apply --exact`"
        )
    if request.applied:
        by_id = {verdict.id: verdict for verdict in verdicts}
        waiting = [verdict.id for verdict in verdicts if verdict.state is State.READY]
        leftover = [
            each
            for each, entry in site.entries.items()
            if entry.verdict.state is State.APPLIED
            and (
                each in request.skip or (each in by_id and by_id[each].state.holds and not by_id[each].files)
            )
        ]
        if site.interrupted:
            failures.append("the last `apply` or `revert` was interrupted. Run it again")
        elif waiting:
            failures.append(f"not applied: {', '.join(waiting)}. Run `patchkit apply`")
        if leftover:
            failures.append(f"applied, but should not be: {', '.join(leftover)}. Run `patchkit apply`")
    ok = not failures and all(verdict.state.holds for verdict in verdicts)
    return Report([site.report(verdicts)], judgement.notes, failures, tally(verdicts), ok)
