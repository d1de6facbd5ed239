"""Judge each patch against the original files, then combine those that hold."""

from __future__ import annotations

import gc
from collections import defaultdict
from collections.abc import Mapping, Sequence

from packaging.version import Version

from patchkit.check.soundness import problems_in
from patchkit.plan.attempt import Attempt, Step, attempt_edits, attempt_patch
from patchkit.plan.explain import explain_misses
from patchkit.plan.rules import Rules, standing_of
from patchkit.plan.snapshot import Snapshot
from patchkit.plan.verdict import Plan, State, Verdict
from patchkit.registry.patch import Patch
from patchkit.source import Source

_MOST_PARSED = 8 << 20  # Characters of source whose trees are held at once, at about 30 bytes each.


def make_plan(patches: Sequence[Patch], sources: Mapping[str, Source], rules: Rules) -> Plan:
    """`patches` are in the order in which they apply; `sources` give each package's original files."""
    return plan_on(patches, {package: Snapshot(source) for package, source in sources.items()}, rules)


def plan_on(patches: Sequence[Patch], originals: Mapping[str, Snapshot], rules: Rules) -> Plan:
    """For a caller that plans several times over the same files, and wants them parsed once."""
    # Checking many patches' results at once is enough, unless there is a fault to pin on one of them.
    try:
        planner = _Planner(patches, originals, rules, check_each=len(patches) == 1)
    except _Unsound:
        planner = _Planner(patches, originals, rules, check_each=True)
    files = {
        package: {
            path: new for path in sorted(done.changes) if (new := done.read(path)) != done.source.read(path)
        }
        for package, done in planner.combined.items()
    }
    return Plan(list(planner.verdicts.values()), files)


class _Unsound(Exception):
    pass


class _Planner:
    def __init__(
        self, patches: Sequence[Patch], originals: Mapping[str, Snapshot], rules: Rules, *, check_each: bool
    ) -> None:
        self.originals, self.rules, self.check_each = originals, rules, check_each
        self.combined = dict(originals)
        self.verdicts: dict[str, Verdict] = {}
        self._builds_on: dict[str, set[str]] = {}
        self._history: dict[tuple[str, str], list[tuple[int, str, Step]]] = defaultdict(list)
        self._steps_made = 0
        self._checked = dict(originals)
        for patch in patches:
            self._builds_on[patch.id] = set(patch.requires).union(
                *(self._builds_on.get(r, ()) for r in patch.requires)
            )
            self.verdicts[patch.id] = self._judge(patch)
            if sum(snapshot.parsed_size for snapshot in self.combined.values()) > _MOST_PARSED:
                self._check_since_last_time()
                self._free_trees()
        self._check_since_last_time()

    def _check_since_last_time(self) -> None:
        for package, after in self.combined.items() if not self.check_each else ():
            before = self._checked[package]
            if problems_in(before, after, list(after.changes_since(before)), links=self.rules.link_check):
                raise _Unsound

    def _free_trees(self) -> None:
        self.combined = {package: snapshot.without_trees() for package, snapshot in self.combined.items()}
        self._checked = dict(self.combined)
        gc.collect()

    def _judge(self, patch: Patch) -> Verdict:
        original = self.originals.get(patch.package)
        standing = standing_of(patch, original, self.rules)
        if isinstance(standing, Verdict):
            return standing
        if standing.is_older:
            attempt = attempt_patch(patch, standing.version, self._base_for(patch), self.rules.platform)
            matching = "match all the same" if attempt.steps and not attempt.misses else "do not match"
            return Verdict(
                patch.id, State.NOT_APPLICABLE, f"it is for {patch.versions}, and its anchors {matching}"
            )

        verdict = self._judge_code(patch, standing.version)
        if verdict.state is State.READY and standing.is_newer and patch.id not in self.rules.allow_unverified:
            reason = (
                f"it would apply, but was only checked on {patch.versions}. "
                f"Run `patchkit port`, or pass --allow-unverified {patch.id}"
            )
            return verdict._replace(state=State.UNVERIFIED, reason=reason)
        return verdict

    def _judge_code(self, patch: Patch, version: Version) -> Verdict:
        base = self._base_for(patch)
        attempt = attempt_patch(patch, version, base, self.rules.platform)
        left_out = ", ".join(map(str, attempt.already_there))
        is_needless = not attempt.steps or (
            all(step.edit.optional for step in attempt.steps)
            and not all(edit.optional for edit in patch.edits)
        )
        if left_out and is_needless and not attempt.misses:
            edited = [file for file in patch.files if base.source.differs_from_record(file)]
            note = f"; {edited[0]} was changed after it was installed" if edited else ""
            return Verdict(patch.id, State.UPSTREAM, f"every edit's result is already there{note}")
        for required in patch.requires:
            other = self.verdicts.get(required)
            if other is None or not other.state.holds:
                state = other.state.value if other else "left out"
                return Verdict(patch.id, State.CONFLICT, f"it requires {required}, which is {state}")
        if attempt.misses:
            return explain_misses(patch.id, attempt.misses, thorough=self.rules.diagnose)
        if not attempt.steps:
            return Verdict(
                patch.id, State.DRIFTED, f"none of its edits is for {version}. Run `patchkit port`"
            )

        before = self.combined[patch.package]
        after = attempt.snapshot if base is before else _replayed(attempt, before)
        if after is None:
            others = ", ".join(sorted(self._strangers(patch)))
            reason = (
                f"another patch ({others}) changed the code that it anchors on, or took a name that it "
                "introduces. Merge them, or use `requires`"
            )
            return Verdict(patch.id, State.CONFLICT, reason)
        if self.check_each and (
            problems := problems_in(before, after, attempt.files, links=self.rules.link_check)
        ):
            return Verdict(patch.id, State.UNRESOLVED, problems[0], details=tuple(problems[1:]))

        self.combined[patch.package] = after
        for step in attempt.steps:
            self._steps_made += 1
            for file in step.edit.files:
                self._history[patch.package, file].append((self._steps_made, patch.id, step))
        reasons = [f"edit {left_out} is left out: the result is already there"] * bool(left_out)
        if dropped := ", ".join(str(miss.number) for miss in attempt.dropped):
            reasons.append(f"edit {dropped} is left out: it changes only comments, which differ here")
        return Verdict(patch.id, State.READY, "; ".join(reasons), attempt.files)

    def _strangers(self, patch: Patch) -> set[str]:
        """The patches that changed its files before it, and that it does not require."""
        earlier = {author for file in patch.files for _, author, _ in self._history[patch.package, file]}
        return earlier - self._builds_on[patch.id]

    def _base_for(self, patch: Patch) -> Snapshot:
        """What the patch is judged against: the originals, and the output of those that it requires."""
        if not self._strangers(patch):
            return self.combined[patch.package]
        required = {
            order: step.edit
            for file in patch.files
            for order, author, step in self._history[patch.package, file]
            if author in self._builds_on[patch.id]
        }
        return attempt_edits(sorted(required.items()), self.originals[patch.package]).snapshot


def _replayed(alone: Attempt, combined: Snapshot) -> Snapshot | None:
    """The same edits on top of other patches, unless one fails there or would throw away another's work."""
    for step in alone.steps:
        again = attempt_edits([(0, step.edit)], combined)
        discards_more = again.steps and again.steps[0].discarded != step.discarded
        if discards_more or (again.misses and not step.edit.optional):
            return None
        combined = again.snapshot
    return combined
