"""Show that a patch's tests can see its bug: without the patch, one of them must fail."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from patchkit.testing.overlay import lay_over
from patchkit.testing.results import Outcome, Results
from patchkit.testing.runner import Subject, run_pytest


class Proof(NamedTuple):
    holds: bool
    reason: str


def proof_from(unpatched: Results) -> Proof:
    """From one patch's results on code that lacks it."""
    if failed := unpatched.having(Outcome.FAILED):
        return Proof(True, f"{failed[0].test} fails without it: {failed[0].message}")
    if errors := unpatched.having(Outcome.ERROR):
        return Proof(
            False,
            f"without it {errors[0].test} stops with an error ({errors[0].message}), and an import or "
            "set-up error is no proof. Make the test run on both, and assert on what vLLM does",
        )
    if unpatched.crash:
        return Proof(False, f"without it {unpatched.crash}, which is no proof")
    return Proof(False, "no test fails without it, so none can see its bug. Add one that does")


def prove(
    subject: Subject,
    patch_id: str,
    folder: Path,
    passed: Sequence[str],
    undo: Mapping[Path, Mapping[str, bytes | None]],
    arguments: Sequence[str] = (),
) -> Proof:
    """`undo` gives, for each package's root, the files that differ without the patch.

    Each proof has a process of its own. With two patches out at once, a test might fail for the other one.
    """
    with tempfile.TemporaryDirectory(prefix="patchkit-proof-") as name:
        copy = Path(name)
        for root, changes in undo.items():
            lay_over(root, changes, copy)
        moved = {package: copy / package for package in subject.packages if (copy / package).is_dir()}
        unpatched = subject._replace(
            first_on_path=[copy, *subject.first_on_path], packages={**subject.packages, **moved}
        )
        return proof_from(run_pytest(unpatched, {patch_id: folder}, arguments, prove_with=passed))
