"""`patchkit diff`: what `apply` makes or made of the originals, or what was edited by hand."""

from collections.abc import Mapping

from patchkit.commands.request import Request
from patchkit.commands.shared.judgement import Judgement
from patchkit.commands.shared.site import open_site
from patchkit.errors import PatchkitError
from patchkit.plan.verdict import Plan
from patchkit.report.model import Report
from patchkit.report.unified import unified_diff
from patchkit.source import Source


def run(request: Request) -> Report:
    if request.local:
        return _hand_edits(request)
    if request.vllm:
        from patchkit.commands.shared.releases import plan_releases

        planned = plan_releases(request)
        if len(planned.plans) != 1:
            raise PatchkitError(
                f"--vllm names {len(planned.plans)} releases, and a diff is for one. Give a version"
            )
        sources, plan = planned.plans[0]
        ok = all(verdict.state.holds for verdict in plan.verdicts)
        return Report(planned.report(), planned.notes, ok=ok, diff=diff_of(plan, sources) if ok else b"")
    with open_site(request) as site:
        judgement = Judgement.of_request(site, request)
        verdicts = judgement.verdicts(force=True)
        failures = judgement.failures(verdicts)
        ok = not failures and all(verdict.state.holds for verdict in verdicts)
        diff = diff_of(judgement.plan, site.installs) if ok else b""
        return Report([site.report(verdicts)], judgement.notes, failures, ok=ok, diff=diff)


def diff_of(plan: Plan, sources: Mapping[str, Source]) -> bytes:
    return b"".join(
        unified_diff(path, sources[package].read(path), new)
        for package, files in plan.files.items()
        for path, new in files.items()
    )


def _hand_edits(request: Request) -> Report:
    from patchkit.commands.shared.hand_edits import find_hand_edits

    with open_site(request) as site:
        edits = find_hand_edits(site, request)
        diff = b"".join(unified_diff(change.path, change.old, change.new) for change in edits.changes)
        return Report([site.report([])], [*site.target.warnings, *edits.notes], diff=diff)
