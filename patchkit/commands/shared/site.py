"""A locked target with its installed packages and receipts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from patchkit.commands.request import Request
from patchkit.install.lock import locked
from patchkit.install.receipt import Options, Receipt, RecordedPatch
from patchkit.plan.verdict import State, Verdict
from patchkit.registry.patch import VLLM, Patch
from patchkit.registry.schema import patch_from_table
from patchkit.report.model import TargetReport
from patchkit.source.installed import Installed
from patchkit.target.build_platform import detect_platform
from patchkit.target.locate import Target, locate
from patchkit.target.package import Package, name_of, package_at


@contextmanager
def open_site(request: Request, *, writing: bool = False) -> Iterator[Site]:
    target = locate(request.root, request.python)
    with locked(target.vllm.root, writing=writing):
        yield Site(target, request)


class Site:
    def __init__(self, target: Target, request: Request) -> None:
        self.target = target
        self.vllm = Installed(target.vllm)
        self.installs = {VLLM: self.vllm}
        self._looked_for = {VLLM}
        self.entries: dict[str, RecordedPatch] = {}
        last = self.vllm.receipt
        if last:
            self._take_entries(last)
        # vLLM's receipt lists every package's patches. The others' matter once a reinstall has removed it.
        covered = self.distinct_installs
        for dist_info in target.patched_distributions():
            if package := package_at(name_of(dist_info), dist_info.parent, target.search_path):
                self.installs.setdefault(package.name, self._installed(package))
        if not last:
            self.add_packages(target.editable_packages())
        for installed in self.distinct_installs:
            if installed.receipt and installed not in covered:
                self._take_entries(installed.receipt)

        self.options = last.options if last and not self.vllm.replaced else Options()
        self.assume_version = request.assume_version or self.options.assume_version
        self.given_platform = request.platform or self.options.platform

    def _take_entries(self, receipt: Receipt) -> None:
        for entry in receipt.patches:
            self.entries.setdefault(entry.verdict.id, entry)
        self.add_packages([*receipt.packages, *(entry.package for entry in receipt.patches)])

    def add_packages(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self._looked_for):
            self._looked_for.add(name)
            if package := self.target.package(name):
                self.installs[name] = self._installed(package)

    def _installed(self, package: Package) -> Installed:
        """It may go by its distribution's name and by its folder's, but must have one writer."""
        known = (each for each in self.installs.values() if each.location.state == package.state)
        return next(known, None) or Installed(package)

    @property
    def distinct_installs(self) -> list[Installed]:
        """vLLM first."""
        return list(dict.fromkeys(self.installs.values()))

    @cached_property
    def platform(self) -> str:
        return self.given_platform or detect_platform(self.target.vllm, self.target.search_path)

    @property
    def interrupted(self) -> bool:
        return any(installed.interrupted for installed in self.installs.values())

    @property
    def replaced(self) -> list[str]:
        """The packages that were upgraded or overwritten under their receipts."""
        return [installed.package for installed in self.distinct_installs if installed.replaced]

    @property
    def applied(self) -> list[str]:
        """The ids that the receipt has as applied, whatever has happened to the files since."""
        return [each for each, entry in self.entries.items() if entry.verdict.state is State.APPLIED]

    def recorded(self, registry: Mapping[str, Patch], *, reverted_too: bool = False) -> dict[str, Patch]:
        """The patches in the receipt. One that `revert --only` took out stays listed there as `ready`."""

        def patch(entry: RecordedPatch) -> Patch:
            same = registry.get(entry.verdict.id)
            if same and same.body == entry.body:
                return same
            return patch_from_table(entry.verdict.id, entry.body, f"the receipt's {entry.verdict.id}")

        wanted = (e for e in self.entries.values() if reverted_too or e.verdict.state is not State.READY)
        return {entry.verdict.id: patch(entry) for entry in wanted}

    def modified_verdict(self, patch_id: str, package: str, files: Iterable[str]) -> Verdict | None:
        installed = self.installs.get(package)
        changed = [file for file in files if installed and file in installed.modified]
        if installed is None or not changed:
            return None
        reason = (
            f"{', '.join(changed)} changed after patchkit wrote it. "
            "See `patchkit diff --local`; keep the change with `patchkit new`, or drop it with --force"
        )
        if not installed.location.dist_info:
            reason += f". If the checkout has moved to other code, delete {installed.location.state} instead"
        return Verdict(patch_id, State.MODIFIED, reason)

    def all_modified(self) -> list[Verdict]:
        """A verdict for each recorded patch with a modified file, or for the package if no patch owns it."""
        by_patch = [
            self.modified_verdict(each, e.package, e.verdict.files) for each, e in self.entries.items()
        ]
        by_package = (self.modified_verdict(name, name, each.tracked) for name, each in self.installs.items())
        return list(filter(None, by_patch)) or list(filter(None, by_package))

    def checked_by_hash(self, entry: RecordedPatch) -> Verdict:
        """The recorded verdict, corrected for what the files' hashes say now."""
        verdict, installed = entry.verdict, self.installs.get(entry.package)
        if modified := self.modified_verdict(verdict.id, entry.package, verdict.files):
            return modified
        if verdict.state is not State.APPLIED:
            return verdict
        if self.interrupted:
            return verdict._replace(state=State.READY, reason="the last run was interrupted")
        if installed is None or (verdict.files and installed.receipt is None):
            return verdict._replace(state=State.READY, reason=f"{entry.package} was reinstalled or removed")
        for file in verdict.files:
            recorded = installed.recorded_files.get(file)
            if recorded and (file not in installed.tracked or installed.found[file] != recorded.patched):
                return verdict._replace(state=State.READY, reason=f"{file} is no longer patched")
        return verdict

    def report(self, verdicts: Sequence[Verdict]) -> TargetReport:
        path = os.path.join(self.vllm.root, "vllm")
        return TargetReport(self.vllm.version, verdicts, path, self.platform, self.assume_version)
