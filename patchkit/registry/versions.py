"""How the versions that real images report relate to a patch's ranges."""

from __future__ import annotations

import re
from functools import lru_cache

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

_PATCH_RELEASES = 10  # vLLM has never made this many in one series.


@lru_cache(maxsize=1024)
def specifier(text: str) -> SpecifierSet:
    """Without local labels, which never count: `==0.30.0+cu129` would otherwise match nothing."""
    return SpecifierSet(re.sub(r"\+[\w.-]+", "", text))


@lru_cache(maxsize=256)
def meaningful(text: str) -> Version | None:
    """The version without its local label, or None for what a build without tags reports."""
    try:
        version = Version(Version(text).public)
    except InvalidVersion:
        return None
    is_untagged = version.is_devrelease and version.release in ((0, 1), (0, 0), (0, 0, 0))
    return None if is_untagged or not any(version.release) else version


@lru_cache(maxsize=256)
def neighbours(version: Version) -> tuple[Version, ...]:
    """The releases that this version may stand for, the newest first: an rc or a nightly lies between two."""
    final = Version(version.base_version)
    if version.is_postrelease:
        return Version(f"{final}.post{version.post}"), final
    if not version.is_prerelease:
        return (version,)
    major, minor, micro = version.major, version.minor, version.micro
    if micro:
        return final, Version(f"{major}.{minor}.{micro - 1}")
    series = f"{major}.{minor - 1}" if minor else f"{major - 1}.999"
    return final, *(Version(f"{series}.{n}") for n in reversed(range(_PATCH_RELEASES)))


@lru_cache(maxsize=4096)
def covered(versions: str, version: Version) -> tuple[Version, ...]:
    """The releases in the range that this version may stand for; or itself, in a range like `==0.30.0rc1`."""
    wanted = specifier(versions)
    releases = tuple(release for release in neighbours(version) if release in wanted)
    return releases or ((version,) if wanted.contains(version, prereleases=True) else ())


def is_newer(versions: str, version: Version) -> bool:
    """For a version outside the range: whether it is past the range's end, not before it or excluded."""
    release = neighbours(version)[0]
    failed = [clause for clause in specifier(versions) if release not in clause]
    return all(
        clause.operator in ("<", "<=")
        or (clause.operator in ("==", "===", "~=") and release > Version(clause.version.removesuffix(".*")))
        for clause in failed
    )


def is_fixed(fixed_in: str, version: Version) -> bool:
    return bool(fixed_in) and version >= Version(Version(fixed_in).public)


def series_of(version: Version) -> str:
    return f">={version.major}.{version.minor},<{series_after(version)}"


def series_after(version: Version) -> str:
    return f"{version.major}.{version.minor + 1}"
