"""`patchkit verify`: does each patch hold, on the target or on releases that are not installed?"""

from __future__ import annotations

from patchkit.commands.request import Request
from patchkit.commands.shared.judgement import Judgement
from patchkit.commands.shared.site import Site, open_site
from patchkit.errors import PatchkitError
from patchkit.plan.verdict import State
from patchkit.registry.selection import allowed_unverified
from patchkit.report.model import Report, tally


def run(request: Request) -> Report:
    if request.vllm:
        if request.applied:
            raise PatchkitError(
                "--applied checks an install, and nothing is applied to a release. Drop one option"
            )
        from patchkit.commands.shared.releases import verify_releases

        return verify_releases(request)
    if request.package:
        raise PatchkitError("--package goes with --vllm. A target's own packages are found in it")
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
    """With its options, and any that are given now."""
    patches, last = site.recorded({}, reverted_too=True), site.options
    allowed = allowed_unverified(request.allow_unverified, patches.values(), patches)
    options = last._replace(
        selected=last.selected or tuple(patches),
        allow_unverified=tuple({*last.allow_unverified, *allowed}),
        allow_empty=last.allow_empty or request.allow_empty,
        skip_link_check=last.skip_link_check or request.skip_link_check,
    )
    return Judgement.of_receipt(site, patches.values(), options)


def _verify(judgement: Judgement, request: Request) -> Report:
    site, verdicts = judgement.site, judgement.verdicts()
    failures = judgement.failures(verdicts)
    if request.exact and judgement.foreign:
        failures.append(
            f"recorded here but in no given registry: {', '.join(judgement.foreign)}. Run `apply --exact`"
        )
    if request.applied:
        waiting = [verdict.id for verdict in verdicts if verdict.state is State.READY]
        needless = {verdict.id for verdict in verdicts if verdict.state.holds and not verdict.files}
        leftover = [each for each in site.applied if each in request.skip or each in needless]
        if site.interrupted:
            failures.append("the last `apply` or `revert` was interrupted. Run it again")
        elif waiting:
            failures.append(f"not applied: {', '.join(waiting)}. Run `patchkit apply`")
        if leftover:
            failures.append(f"applied, but should not be: {', '.join(leftover)}. Run `patchkit apply`")
    ok = not failures and all(verdict.state.holds for verdict in verdicts)
    return Report([site.report(verdicts)], judgement.notes, failures, tally(verdicts), ok)
