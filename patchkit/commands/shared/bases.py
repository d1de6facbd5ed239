"""The original files that `new`, `import` and `port` work against."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from packaging.version import Version

from patchkit.commands.request import Request
from patchkit.commands.shared.site import Site, open_site
from patchkit.errors import Refused
from patchkit.registry.patch import VLLM, package_name
from patchkit.registry.versions import meaningful, series_of
from patchkit.report.model import TargetReport
from patchkit.source import Source


class Bases(NamedTuple):
    """The original files to work against: the target's, or those of `--vllm` and `--package`."""

    sources: dict[str, Source]
    site: Site | None
    assumed_version: str

    def source(self, package: str) -> Source | None:
        if self.site:
            self.site.add_packages([package])
            return self.site.installs.get(package)
        return self.sources.get(package)

    def owner_of(self, top: str) -> str | None:
        """The package that installs this top-level folder."""
        if self.site:
            return package_name(top) if top.isidentifier() and self.source(package_name(top)) else None
        owners = (
            name
            for name, source in self.sources.items()
            if any(p.startswith(f"{top}/") for p in source.paths())
        )
        return VLLM if top == VLLM else next(owners, None)

    def version(self, package: str) -> Version:
        source = self.source(package)
        reported = (package == VLLM and self.assumed_version) or (source.version if source else "")
        version = meaningful(reported)
        if version is None and package == VLLM:
            raise Refused(
                f"the version `{reported}` names no release. Say which one it is with --assume-version"
            )
        return version or Version("0")

    @property
    def platform(self) -> str:
        return self.site.platform if self.site else ""

    def default_range(self, package: str) -> str:
        version = self.version(package)
        return series_of(version) if any(version.release) else ""

    def report(self) -> TargetReport:
        return self.site.report([]) if self.site else TargetReport(self.sources[VLLM].version, [])


@contextmanager
def open_bases(request: Request) -> Iterator[Bases]:
    if request.vllm:
        from patchkit.commands.shared.releases import one_release, other_packages

        sources = {**other_packages(request), VLLM: one_release(request, request.vllm, "--vllm")}
        yield Bases(sources, None, request.assume_version)
    else:
        with open_site(request) as site:
            yield Bases({}, site, site.assume_version)
