"""Port one patch to one release. Its `patch.toml` is edited as a document, so comments and layout stay."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tomlkit
from packaging.version import Version
from tomlkit.items import AoT

from patchkit.author.draft import Change, edits_between, patch_of
from patchkit.author.patch_file import edit_table
from patchkit.author.port import ranges
from patchkit.author.port.carry import carry
from patchkit.author.synthesis import reproduces
from patchkit.check.soundness import problems_in
from patchkit.errors import Refused
from patchkit.plan.attempt import Attempt, attempt_edits, attempt_patch, edits_for
from patchkit.plan.planner import plan_on
from patchkit.plan.rules import Rules
from patchkit.plan.snapshot import Snapshot
from patchkit.plan.verdict import State, Verdict
from patchkit.registry.patch import Patch
from patchkit.registry.selection import in_order, with_requirements
from patchkit.registry.versions import covered, is_newer


class Release(NamedTuple):
    version: Version
    files: Snapshot

    def verdict(self, patch: Patch, known: Mapping[str, Patch], *, link_check: bool) -> Verdict:
        """As if its range covered this release."""
        patches = [p._replace(versions="") for p in self._with_required(patch, known)]
        rules = Rules(assume_version=str(self.version), link_check=link_check, diagnose=False)
        return plan_on(patches, {patch.package: self.files}, rules).verdicts[-1]

    def ground_for(self, patch: Patch, known: Mapping[str, Patch]) -> Snapshot:
        """The files that the patch meets: with those that it requires, where they are needed."""
        ground = self.files
        for required in self._with_required(patch, known)[:-1]:
            if self.verdict(required, known, link_check=False).state is State.READY:
                ground = attempt_patch(required._replace(versions=""), self.version, ground).snapshot
        return ground

    def _with_required(self, patch: Patch, known: Mapping[str, Patch]) -> list[Patch]:
        known = {**known, patch.id: patch}
        own = {each for each in with_requirements([patch.id], known) if known[each].package == patch.package}
        return in_order(
            known[each]._replace(requires=tuple(r for r in known[each].requires if r in own)) for each in own
        )


class Ported(NamedTuple):
    text: str
    outcome: str
    notes: list[str]
    is_upstream: bool = False


def port_step(
    text: str,
    patch: Patch,
    known: Mapping[str, Patch],
    release: Release,
    find_base: Callable[[], Release],
    *,
    link_check: bool,
) -> Ported:
    """Raises `Refused` if the patch cannot be made to hold."""
    version = Version(release.version.base_version)
    verdict = release.verdict(patch, known, link_check=link_check)
    document: Any = tomlkit.parse(text)
    if verdict.state is State.UPSTREAM:
        is_older = not covered(patch.versions, release.version) and not is_newer(
            patch.versions, release.version
        )
        if patch.fixed_in or is_older:
            return Ported(text, f"not needed on {release.version}: {verdict.reason}", [], is_upstream=True)
        return Ported(_with_fixed_in(document, version), f"fixed in {version}", [], is_upstream=True)
    if verdict.state is State.CONFLICT or (
        verdict.state is State.UNRESOLVED and not _misses(patch, known, release)
    ):
        raise Refused("\n  ".join([verdict.reason, *verdict.details]))
    if patch.versions and (wider := ranges.widened(patch.versions, release.version)) != patch.versions:
        document["versions"] = wider
    if verdict.state is State.READY:
        new = tomlkit.dumps(document)
        return Ported(
            new,
            "its anchors hold" if new == text else f"its anchors hold; now for {document['versions']}",
            [],
        )

    if not isinstance(document["edit"], AoT):
        raise Refused(
            "it needs new edits, which can only be added to [[edit]] tables. Write its edits that way"
        )
    base = find_base()
    before = base.ground_for(patch, known)
    original = attempt_patch(patch._replace(versions=""), base.version, before)
    ground = release.ground_for(patch, known)
    merged, notes = carry(before, original.snapshot, original.files, ground)
    files = merged.changes_since(ground)
    changed = [
        path
        for path, new in files.items()
        if not reproduces(path, ground.document(path), new, ground.document(path))
    ]
    if not changed:
        return Ported(
            _with_fixed_in(tomlkit.parse(text), version), f"fixed in {version}", notes, is_upstream=True
        )
    if problems := problems_in(ground, merged, changed, links=link_check):
        raise Refused("\n  ".join(["the merged code is not sound here:", *problems]))

    # The edits that still hold go on serving both sides; new ones make up the difference.
    holding = _holding(patch, version, ground, changed)
    for_base, for_release = ranges.split_at(base.version, version)
    held = {number for number, _ in holding}
    for number, edit in edits_for(patch.edits, version):
        if number not in held:
            _set(document["edit"][number - 1], "versions", ranges.narrowed(edit.versions, for_base))
    additions = edits_between(
        attempt_edits(holding, ground).snapshot, Change({path: files[path] for path in changed})
    )
    new = (
        tomlkit.dumps(document).rstrip("\n")
        + "\n"
        + "".join(edit_table(e._replace(versions=for_release)) for e in additions)
    )

    ported = patch_of(patch.id, new)._replace(versions="")
    for expected, start, at in ((merged, ground, version), (original.snapshot, before, base.version)):
        if not _gives(attempt_patch(ported, at, start), start, expected):
            raise Refused(f"the edits made for {version} do not give the merged code. Write them by hand")
    return Ported(new, f"merged from {base.version}, with new edits for {for_release}", notes)


def _misses(patch: Patch, known: Mapping[str, Patch], release: Release) -> bool:
    return bool(
        attempt_patch(patch._replace(versions=""), release.version, release.ground_for(patch, known)).misses
    )


def _holding(patch: Patch, version: Version, ground: Snapshot, changed: list[str]) -> list[Any]:
    edits = [(number, edit) for number, edit in edits_for(patch.edits, version) if edit.file in changed]
    failing = {miss.number for miss in attempt_edits(edits, ground).misses}
    return [(number, edit) for number, edit in edits if number not in failing]


def _gives(attempt: Attempt, start: Snapshot, expected: Snapshot) -> bool:
    return not attempt.misses and all(
        reproduces(path, start.document(path), expected.document(path), attempt.snapshot.document(path))
        for path in {*expected.changes, *attempt.snapshot.changes}
    )


def _with_fixed_in(document: Any, version: Version) -> str:
    _set(document, "fixed-in", str(version))
    return tomlkit.dumps(document)


def _set(table: Any, key: str, value: str) -> None:
    """A new key goes near the top: at the end, it would land below the comments that head the next table."""
    if key in table:
        table[key] = value
    else:
        neighbour = table.item(next(each for each in ("versions", "summary", "in", "file") if each in table))
        neighbour.trivia.trail = f'\n{neighbour.trivia.indent}{key} = "{value}"{neighbour.trivia.trail}'
