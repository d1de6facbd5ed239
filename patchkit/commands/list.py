"""`patchkit list`: the registry and, where there is a target, which of its bugs that has."""

from patchkit.commands.request import Request
from patchkit.commands.shared.site import Site, open_site
from patchkit.errors import NoTarget
from patchkit.plan.rules import Rules, standing_of
from patchkit.plan.snapshot import Snapshot
from patchkit.plan.verdict import State, Verdict
from patchkit.registry.load import load_registry
from patchkit.registry.patch import Patch
from patchkit.report.describe import facts_of
from patchkit.report.model import Report, Table, TargetReport, count_of
from patchkit.source import Source

_BUG = {State.UPSTREAM: "fixed upstream", State.NOT_APPLICABLE: "not applicable"}


def run(request: Request) -> Report:
    registry = load_registry(request.patches)
    patches = [registry.patches[each] for each in sorted(registry.patches)]
    notes, targets, bugs = registry.notes, [], {}
    if request.vllm:
        from patchkit.commands.shared.releases import one_release

        release = one_release(request, request.vllm, "--vllm")
        rules = Rules(request.platform, request.assume_version)
        bugs = {p.id: _bug(p, release if p.package == release.package else None, rules) for p in patches}
        targets = [TargetReport(release.version, [])]
    else:
        try:
            with open_site(request) as site:
                bugs, targets = _bugs_of(site, patches), [site.report([])]
                notes = [*site.target.warnings, *notes]
        except NoTarget:
            if request.python:
                raise
            notes = [
                *notes,
                "no vLLM was found; name one with --root, --python or --vllm to see which bugs it has",
            ]

    header = ["patch", *(["this vLLM"] if bugs else []), "versions", "summary"]
    rows = [[p.id, *([bugs[p.id]] if bugs else []), p.versions or "any", p.summary] for p in patches]
    facts = [facts_of(patch) | ({"bug": bugs[patch.id]} if bugs else {}) for patch in patches]
    affected = list(bugs.values()).count("affected")
    summary = count_of(len(patches), "patch") + (
        f"; `patchkit apply` would fix {affected}" if affected else ""
    )
    return Report(targets, notes, summary=summary, table=Table(header, rows), data={"patches": facts})


def _bugs_of(site: Site, patches: list[Patch]) -> dict[str, str]:
    site.add_packages(patch.package for patch in patches)
    rules = Rules(site.platform, site.assume_version)
    applied = {
        each for each, entry in site.entries.items() if site.checked_by_hash(entry).state is State.APPLIED
    }
    return {
        p.id: "patched" if p.id in applied else _bug(p, site.installs.get(p.package), rules) for p in patches
    }


def _bug(patch: Patch, source: Source | None, rules: Rules) -> str:
    """By version and `[fixed-if]`, without trying the edits."""
    standing = standing_of(patch, Snapshot(source) if source else None, rules)
    if isinstance(standing, Verdict):
        return _BUG.get(standing.state, "unknown")
    return _BUG[State.NOT_APPLICABLE] if standing.is_older else "unknown" if standing.is_newer else "affected"
