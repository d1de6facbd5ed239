"""What can be said of a patch before its edits are tried: by platform, version and `[fixed-if]`."""

from __future__ import annotations

from typing import NamedTuple

from packaging.version import Version

from patchkit.plan.snapshot import Snapshot
from patchkit.plan.verdict import State, Verdict
from patchkit.registry import versions
from patchkit.registry.patch import VLLM, Patch
from patchkit.rewrite.by_text import find_text
from patchkit.rewrite.failure import EditFailure
from patchkit.rewrite.pattern import parse_pattern
from patchkit.rewrite.search import search


class Rules(NamedTuple):
    platform: str = ""  # Empty: patches for every platform are checked.
    assume_version: str = ""
    allow_unverified: frozenset[str] = frozenset()
    link_check: bool = True
    diagnose: bool = True  # Look for where drifted code went, which may read the whole package.
    how_to_supply: str = "which is not installed here"


class Standing(NamedTuple):
    """The package's version, and where it lies relative to the patch's range."""

    version: Version
    is_older: bool
    is_newer: bool


def standing_of(patch: Patch, original: Snapshot | None, rules: Rules) -> Verdict | Standing:
    """A verdict if the patch's edits have no say in it."""
    if patch.platforms and rules.platform and rules.platform not in patch.platforms:
        return Verdict(
            patch.id, State.NOT_APPLICABLE, f"it is for {' and '.join(patch.platforms)}, not {rules.platform}"
        )
    if original is None:
        return Verdict(patch.id, State.UNCHECKED, f"it is for {patch.package}, {rules.how_to_supply}")
    reported = (patch.package == VLLM and rules.assume_version) or original.source.version
    version = versions.meaningful(reported)
    if version is None and patch.package != VLLM and not patch.versions:
        version = Version("0")
    if version is None:
        remedy = "Say which one it is with --assume-version" if patch.package == VLLM else "Remove `versions`"
        return Verdict(patch.id, State.UNVERIFIED, f"the version `{reported}` names no release. {remedy}")

    is_outside = not versions.covered(patch.versions, version)
    if is_outside and not versions.is_newer(patch.versions, version):
        return Standing(version, is_older=True, is_newer=False)
    if versions.is_fixed(patch.fixed_in, version):
        return Verdict(patch.id, State.UPSTREAM, f"fixed in {patch.fixed_in}")
    if _shows_upstream_fix(patch, original):
        return Verdict(patch.id, State.UPSTREAM, "the code under [fixed-if] is there")
    return Standing(version, is_older=False, is_newer=is_outside)


def _shows_upstream_fix(patch: Patch, original: Snapshot) -> bool:
    sign = patch.fixed_if
    document = original.document(sign.file) if sign else None
    try:
        if sign and document and sign.by_text:
            return bool(find_text(document, sign.find, sign.scope))
        return bool(sign and document and search(document, parse_pattern(sign.find), sign.scope))
    except EditFailure:
        return False
