"""Which wheels a version, a range or `latest` stands for."""

import platform
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from patchkit.errors import PatchkitError
from patchkit.source.links import Link
from patchkit.source.urls import redact

_VERSIONS_SHOWN = 12


@dataclass(frozen=True)
class Spec:
    text: str
    versions: SpecifierSet

    @property
    def is_exact(self) -> bool:
        return any(part.operator in ("==", "===") and "*" not in part.version for part in self.versions)


@dataclass(frozen=True)
class Choice:
    wheels: list[Link]
    notes: list[str]


def parse_spec(text: str) -> Spec:
    if text == "latest":
        return Spec(text, SpecifierSet())
    try:
        if versions := SpecifierSet(f"=={text}" if text[:1].isalnum() else text):
            return Spec(text, versions)
    except InvalidSpecifier:
        pass
    raise PatchkitError(
        f"{redact(text)!r} names no release. Give a version (0.30.0), a range ('>=0.28,<0.31'), "
        "latest, or the path or URL of a .whl file."
    )


def choose(package: str, spec: Spec, links: list[Link]) -> Choice:
    """One wheel for each release. As in pip, only an exact version reaches a yanked one."""
    usable = [link for link in links if spec.is_exact or not link.yanked]
    releases = _matching(spec, usable)
    if not releases:
        raise PatchkitError(f"no release of {package} matches {spec.text!r}. {_what_exists(spec, links)}")
    if spec.text == "latest":
        releases = dict([releases.popitem()])

    if lacking := [name for name, files in releases.items() if not any(file.is_wheel for file in files)]:
        advice = "Build its wheel and give the path"
        if not spec.is_exact and spec.text != "latest":
            narrower = ",".join([str(spec.versions), *(f"!={name}" for name in lacking)])
            advice += f", or leave it out: '{narrower}'"
        raise PatchkitError(f"the index has no wheel of {package} {', '.join(lacking)}. {advice}.")

    wheels = [max((file for file in files if file.is_wheel), key=_preference) for files in releases.values()]
    notes = [f"{package} {wheel.version} is yanked." for wheel in wheels if wheel.yanked]
    notes += [
        f"left out {package} {name}, which is yanked. Name that version to check it."
        for name in _matching(spec, links)
        if name not in releases and (spec.text != "latest" or Version(name) > wheels[0].version)
    ]
    return Choice(wheels, notes)


def final_versions(links: Iterable[Link]) -> list[Version]:
    public = {Version(link.version.public) for link in links if link.is_wheel and not link.yanked}
    return sorted(version for version in public if not version.is_prerelease)


def _matching(spec: Spec, links: list[Link]) -> dict[str, list[Link]]:
    """Each matching release's files, oldest first. Builds that differ in local label are one release."""
    matches = set(spec.versions.filter({link.version for link in links}))
    releases: dict[Version, list[Link]] = {}
    for link in links:
        if link.version in matches:
            releases.setdefault(Version(link.version.public), []).append(link)
    return {str(version): releases[version] for version in sorted(releases)}


def _preference(wheel: Link) -> tuple[object, ...]:
    """Any wheel can be read, so none is ruled out: the best is the one a Linux machine like this installs."""
    _, _, build, tags = parse_wheel_filename(wheel.filename)
    linux = [tag.platform for tag in tags if "linux" in tag.platform or tag.platform == "any"]
    return (
        not wheel.yanked,
        any(name.endswith((platform.machine(), "any")) for name in linux),
        any(name.endswith(("x86_64", "any")) for name in linux),
        bool(linux),
        wheel.version,
        build,
        any(tag.interpreter == f"cp{sys.version_info.major}{sys.version_info.minor}" for tag in tags),
    )


def _what_exists(spec: Spec, links: list[Link]) -> str:
    if yanked := _matching(spec, links):
        return f"Only yanked ones do ({', '.join(yanked)}): name the version to check one."
    versions = [str(version) for version in sorted({link.version for link in links})]
    if len(versions) > _VERSIONS_SHOWN:
        versions = [versions[0], "...", *versions[1 - _VERSIONS_SHOWN :]]
    return f"The index has {', '.join(versions)}."
