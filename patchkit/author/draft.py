"""From changed files to a patch that has been replayed and checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from packaging.version import Version

from patchkit.author.patch_file import patch_text
from patchkit.author.synthesis import reproduces, synthesise
from patchkit.check.soundness import link_problems_in, problems_in
from patchkit.errors import Refused
from patchkit.plan.attempt import attempt_patch
from patchkit.plan.planner import plan_on
from patchkit.plan.rules import Rules
from patchkit.plan.snapshot import Snapshot
from patchkit.plan.verdict import Plan
from patchkit.registry.load import parse_table
from patchkit.registry.patch import VLLM, Patch
from patchkit.registry.schema import patch_from_table
from patchkit.registry.selection import in_order, with_requirements
from patchkit.rewrite.document import Document
from patchkit.rewrite.edit import RENAME, Edit


class Change(NamedTuple):
    """What to make of one package's files; None deletes."""

    files: Mapping[str, Document | None]
    renames: Sequence[tuple[str, str]] = ()


class Draft(NamedTuple):
    patch: Patch
    text: str
    warnings: list[str]


def patch_of(patch_id: str, text: str) -> Patch:
    return patch_from_table(patch_id, parse_table(text, patch_id), patch_id)


def edits_between(before: Snapshot, change: Change) -> list[Edit]:
    edits = [Edit(old, RENAME, new) for old, new in change.renames]
    for edit in edits:
        before = before.with_changes({edit.file: None, edit.value: before.document(edit.file)})
    for path, goal in change.files.items():
        edits += synthesise(path, before.document(path), goal)
    return edits


class Workbench:
    """One package's originals with some patches on top, to which new patches are added one by one."""

    def __init__(
        self, package: str, originals: Snapshot, version: Version, patches: Sequence[Patch], platform: str
    ) -> None:
        self.package, self.originals, self.version, self.platform = package, originals, version, platform
        own = in_order(patch for patch in patches if patch.package == package)
        holding = {verdict.id for verdict in self._plan(own).verdicts if verdict.state.changes_files}
        self.patches = {patch.id: patch for patch in own if patch.id in holding}
        self.state = self._with(list(self.patches.values()))

    def _plan(self, patches: Sequence[Patch]) -> Plan:
        # What they require has been seen to already, and may be for another package.
        ids = {patch.id for patch in patches}
        patches = [p._replace(requires=tuple(each for each in p.requires if each in ids)) for p in patches]
        assumed = str(self.version) if self.package == VLLM else ""
        rules = Rules(
            self.platform, assumed, allow_unverified=frozenset(ids), link_check=False, diagnose=False
        )
        return plan_on(in_order(patches), {self.package: self.originals}, rules)

    def _with(self, patches: Sequence[Patch]) -> Snapshot:
        return self.originals.with_contents(self._plan(patches).files[self.package])

    def add(self, patch_id: str, header: Mapping[str, Any], change: Change) -> Draft:
        edits = edits_between(self.state, change)
        if not edits:
            raise Refused(f"{patch_id} would change nothing but layout, so there is no patch to write")
        header = {**header, "package": self.package if self.package != VLLM else ""}
        patch = patch_of(patch_id, patch_text(header, edits))
        attempt = attempt_patch(patch, self.version, self.state)
        after = attempt.snapshot
        for path, goal in change.files.items():
            if attempt.misses or not reproduces(path, self.state.document(path), goal, after.document(path)):
                raise Refused(
                    f"{patch_id}: the edits made for {path} do not give the same code. Write them by hand"
                )
        if problems := problems_in(self.state, after, attempt.files, links=False):
            raise Refused("\n".join(f"{patch_id}: {problem}" for problem in problems))
        warnings = link_problems_in(self.state, after, attempt.files)

        requires = [*header.get("requires", ()), *self._needed_by(patch, after, set(warnings))]
        text = patch_text({**header, "requires": requires}, edits)
        self.patches[patch_id], self.state = patch_of(patch_id, text), after
        return Draft(self.patches[patch_id], text, warnings)

    def _needed_by(self, patch: Patch, expected: Snapshot, known_problems: set[str]) -> list[str]:
        """The fewest earlier patches that it must require, for its anchors and for the names that it uses."""
        known = {
            each: p._replace(requires=tuple(r for r in p.requires if r in self.patches))
            for each, p in self.patches.items()
        }
        sharing = [each for each, other in known.items() if set(other.files) & set(patch.files)]

        def closure(ids: Sequence[str]) -> list[Patch]:
            return [known[each] for each in with_requirements(ids, known)]

        def suffices(ids: list[str]) -> bool:
            base = self._with(closure(ids))
            alone = attempt_patch(patch, self.version, base)
            if (
                alone.misses
                or alone.already_there
                or set(link_problems_in(base, alone.snapshot, alone.files)) - known_problems
            ):
                return False
            plan = self._plan([*closure([*sharing, *ids]), patch._replace(requires=tuple(ids))])
            together = self.originals.with_contents(plan.files[self.package])
            return all(verdict.state.holds for verdict in plan.verdicts) and all(
                reproduces(path, self.state.document(path), expected.document(path), together.document(path))
                for path in patch.files
            )

        if not known or suffices([]):
            return []
        needed = sharing if suffices(sharing) else list(known)
        for each in list(needed):
            if suffices(fewer := [other for other in needed if other != each]):
                needed = fewer
        return needed
