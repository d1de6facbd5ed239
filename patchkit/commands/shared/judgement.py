"""Plan a selection of patches for a target, and compare the plan with what is there."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from patchkit import __version__
from patchkit.commands.request import Request
from patchkit.commands.shared.site import Site
from patchkit.errors import PatchkitError
from patchkit.install.receipt import Options, digest
from patchkit.plan.verdict import Plan, State, Verdict
from patchkit.registry.load import load_registry
from patchkit.registry.patch import Patch
from patchkit.registry.selection import allowed_unverified, in_order, select
from patchkit.source.installed import Installed


def nothing_is_meant(verdicts: Sequence[Verdict], selected: Collection[str]) -> bool:
    return all(verdict.state is State.NOT_APPLICABLE for verdict in verdicts if verdict.id in selected)


def nothing_is_meant_message(what: str) -> str:
    return f"no selected patch is meant for {what}. If that is expected, pass --allow-empty"


class Judgement:
    def __init__(
        self, site: Site, patches: Sequence[Patch], options: Options, notes: Sequence[str] = ()
    ) -> None:
        self.site, self.patches, self.options = site, patches, options
        self.notes = [*site.target.warnings, *notes]
        self.foreign: Sequence[str] = ()
        site.add_packages(patch.package for patch in patches)
        if not site.platform and (needy := next(filter(self._depends_on_platform, patches), None)):
            raise PatchkitError(
                f"{needy.id} is for {' and '.join(needy.platforms)} only, and this install's files do not "
                "say what it was built for. Pass --platform"
            )

    def _depends_on_platform(self, patch: Patch) -> bool:
        """Not if the release is too old for it, or has the fix."""
        installed = self.site.installs.get(patch.package)
        if not patch.platforms or installed is None:
            return False
        from patchkit.plan.rules import Rules, Standing, standing_of
        from patchkit.plan.snapshot import Snapshot

        standing = standing_of(patch, Snapshot(installed), Rules(assume_version=self.options.assume_version))
        return isinstance(standing, Standing) and not standing.is_older

    @classmethod
    def of_request(cls, site: Site, request: Request) -> Judgement:
        registry = load_registry(request.patches)
        recorded = site.recorded(registry.patches)
        selection = select(registry.patches, recorded, request.only, request.skip, exact=request.exact)
        allowed = allowed_unverified(
            request.allow_unverified, selection.patches, {*registry.patches, *recorded}
        )
        staying = {patch.id for patch in selection.patches} - selection.selected
        options = Options(
            selected=tuple(sorted(selection.selected)),
            allow_unverified=tuple(sorted(allowed | (staying & set(site.options.allow_unverified)))),
            allow_empty=request.allow_empty,
            skip_link_check=request.skip_link_check,
            assume_version=site.assume_version,
            platform=site.given_platform,
        )
        judgement = cls(site, selection.patches, options, registry.notes)
        judgement.foreign = selection.foreign
        if selection.foreign and not request.exact:
            judgement.notes.append(
                f"recorded here but in no given registry, so kept: {', '.join(selection.foreign)}"
            )
        return judgement

    @classmethod
    def of_receipt(cls, site: Site, patches: Collection[Patch], options: Options | None = None) -> Judgement:
        given = (options or site.options)._replace(assume_version=site.assume_version)
        return cls(site, in_order(patches), given)

    @cached_property
    def fingerprint(self) -> str:
        def inputs(patch: Patch) -> object:
            installed = self.site.installs.get(patch.package)
            if installed is None:
                return None
            tracked = installed.tracked
            hashes = [tracked[f].original if f in tracked else digest(installed.read(f)) for f in patch.files]
            return installed.version, hashes

        patches = [(patch.id, patch.body, inputs(patch)) for patch in self.patches]
        return (
            digest(
                json.dumps([__version__, self.site.platform, self.options, patches], sort_keys=True).encode()
            )
            or ""
        )

    @cached_property
    def plan(self) -> Plan:
        from patchkit.plan.planner import make_plan
        from patchkit.plan.rules import Rules

        for name, installed in self.site.installs.items():
            installed.check_inside(*(f for p in self.patches if p.package == name for f in p.files))
        options = self.options
        rules = Rules(
            self.site.platform,
            options.assume_version,
            frozenset(options.allow_unverified),
            not options.skip_link_check,
        )
        used = {patch.package for patch in self.patches}
        sources = {name: installed for name, installed in self.site.installs.items() if name in used}
        if len(set(sources.values())) < len(sources):
            raise PatchkitError(f"two of {', '.join(sources)} name one package. Use one name in every patch")
        return make_plan(self.patches, sources, rules)

    def files_of(self, installed: Installed) -> Mapping[str, bytes | None]:
        return next(
            (files for name, files in self.plan.files.items() if self.site.installs[name] is installed), {}
        )

    def is_on_disk(self, installed: Installed, files: Collection[str]) -> bool:
        planned = self.files_of(installed)
        return all(installed.on_disk(f) == (planned[f] if f in planned else installed.read(f)) for f in files)

    def verdicts(self, *, force: bool = False) -> list[Verdict]:
        """The plan's verdicts, with `modified` and `applied` filled in from the files."""
        site, verdicts = self.site, []
        for patch, verdict in zip(self.patches, self.plan.verdicts, strict=True):
            entry = site.entries.get(patch.id)
            written = entry.verdict.files if entry else ()
            stands_aside = verdict.state in (State.NOT_APPLICABLE, State.UPSTREAM, State.UNCHECKED)
            files = dict.fromkeys(written if stands_aside else (*written, *(verdict.files or patch.files)))
            # The recorded form may be for another package than the revised one.
            packages = (patch.package, entry.package) if entry else (patch.package,)
            modified = next(filter(None, (site.modified_verdict(patch.id, p, files) for p in packages)), None)
            if modified and not force:
                verdict = modified
            elif verdict.state is State.READY and self._is_in_place(patch, files):
                verdict = verdict._replace(state=State.APPLIED)
            verdicts.append(verdict)
        # A patch on its way out has no verdict in the plan, but its files are no less protected.
        judged = {patch.id for patch in self.patches}
        return verdicts + [
            verdict for verdict in site.all_modified() if verdict.id not in judged and not force
        ]

    def _is_in_place(self, patch: Patch, files: Collection[str]) -> bool:
        entry, installed = self.site.entries.get(patch.id), self.site.installs[patch.package]
        if entry is None or entry.verdict.state is not State.APPLIED or self.site.interrupted:
            return False
        if entry.package != patch.package:
            return False
        if self.is_on_disk(installed, files):
            return True
        # Other patches may be about to join or leave its files, so replay just what was applied.
        replay = self._replay
        holds = any(each.id == patch.id and each.state.changes_files for each in replay.plan.verdicts)
        return entry.body == patch.body and holds and replay.is_on_disk(installed, files)

    @cached_property
    def _replay(self) -> Judgement:
        return Judgement.of_receipt(self.site, self.site.recorded({p.id: p for p in self.patches}).values())

    def failures(self, verdicts: Sequence[Verdict]) -> list[str]:
        """What is wrong with the run as a whole, beyond the patches that do not hold."""
        if nothing_is_meant(verdicts, self.options.selected) and not self.options.allow_empty:
            return [nothing_is_meant_message(f"vLLM {self.options.assume_version or self.site.vllm.version}")]
        return []
