"""Plan patches for releases that are not installed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from patchkit.commands.request import Request
from patchkit.commands.shared.judgement import nothing_is_meant, nothing_is_meant_message
from patchkit.errors import PatchkitError
from patchkit.plan.planner import make_plan
from patchkit.plan.rules import Rules
from patchkit.plan.verdict import Plan
from patchkit.registry.load import load_registry
from patchkit.registry.patch import VLLM, Patch, package_name
from patchkit.registry.selection import allowed_unverified, select
from patchkit.report.advice import advise
from patchkit.report.model import Report, TargetReport, count_of, tally
from patchkit.source import Source
from patchkit.source.parallel import parallel_map
from patchkit.source.releases import open_releases


class ReleasePlans(NamedTuple):
    patches: list[Patch]
    notes: list[str]
    plans: list[tuple[dict[str, Source], Plan]]

    def report(self) -> list[TargetReport]:
        return [TargetReport(sources[VLLM].version, plan.verdicts) for sources, plan in self.plans]


def releases_of(
    request: Request, specs: Sequence[str], package: str = VLLM, wanted: Collection[str] = ()
) -> list[Source]:
    return open_releases(
        specs, package=package, index_url=request.index_url, offline=request.offline, wanted=wanted
    )


def one_release(request: Request, specs: Sequence[str], option: str, package: str = VLLM) -> Source:
    sources = releases_of(request, specs, package)
    if len(sources) != 1:
        raise PatchkitError(
            f"{option} names {len(sources)} releases of {package}, and one is needed here. Give a version"
        )
    return sources[0]


def other_packages(request: Request) -> dict[str, Source]:
    """The values of `--package`: NAME==VERSION, or a wheel's path or URL."""
    sources = {}
    for given in request.package:
        name, _, spec = given.partition("==")
        if (path := urlsplit(name).path).endswith(".whl"):
            name, spec = path.rpartition("/")[2].partition("-")[0], given
        if not name or not spec or package_name(name) == VLLM:
            raise PatchkitError("--package takes NAME==VERSION or a wheel, for a package other than vLLM")
        sources[package_name(name)] = one_release(request, [spec], "--package", package_name(name))
    return sources


def plan_releases(request: Request) -> ReleasePlans:
    registry = load_registry(request.patches)
    patches = select(registry.patches, {}, request.only, request.skip).patches
    rules = Rules(
        platform=request.platform,
        assume_version=request.assume_version,
        allow_unverified=frozenset(allowed_unverified(request.allow_unverified, patches, registry.patches)),
        link_check=not request.skip_link_check,
        how_to_supply="which --vllm does not supply. Add --package NAME==VERSION",
    )
    wanted = {file for patch in patches if patch.package == VLLM for file in patch.files}
    others = other_packages(request)

    def plan(release: Source) -> tuple[dict[str, Source], Plan]:
        sources = {**others, VLLM: release}
        return sources, make_plan(patches, sources, rules)

    return ReleasePlans(
        patches, registry.notes, parallel_map(plan, releases_of(request, request.vllm, wanted=wanted))
    )


def verify_releases(request: Request) -> Report:
    planned = plan_releases(request)
    targets = planned.report()
    verdicts = [verdict for target in targets for verdict in target.verdicts]
    failures = []
    if nothing_is_meant(verdicts, {patch.id for patch in planned.patches}) and not request.allow_empty:
        failures.append(nothing_is_meant_message(f"vLLM {', '.join(target.version for target in targets)}"))
    summary = f"{count_of(len(targets), 'release')}: {tally(verdicts)}"
    ok = not failures and all(verdict.state.holds for verdict in verdicts)
    return Report(targets, planned.notes, failures, summary, ok, advice=advise(planned.patches, targets))
