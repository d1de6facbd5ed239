"""Prove the built-in registry on real vLLM releases, on a CPU: `python -m benchmarks.prove_registry`.

On each release in a patch's range its tests must fail on stock and pass when patched. On its `fixed-in`
release they must pass on stock, unless the code that it edits is gone there.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from patchkit.plan.snapshot import Snapshot
from patchkit.registry import versions
from patchkit.registry.load import load_registry
from patchkit.rewrite.scope import find_scope
from patchkit.source.installed import Installed
from patchkit.target.locate import locate
from patchkit.testing.grade import PASSED, PROVED, grade
from patchkit.testing.proof import proof_from
from patchkit.testing.runner import Subject, run_pytest
from tests.support import releases
from tests.support.cli import patchkit
from tests.support.cpu_env import cpu_python

# A closed list, so that nothing here changes when vLLM publishes a release.
RELEASES = [release for release in releases.RELEASES if Version(release) >= Version("0.28.0")]
_NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "PATCHKIT_TEST_DEVICE": ""}
_QUIET = ("-q", "--tb=line", "--no-summary")


class Cell(NamedTuple):
    word: str
    problem: str = ""


def needs(release, patch):
    version = Version(release)
    return bool(versions.covered(patch.versions, version)) and not versions.is_fixed(patch.fixed_in, version)


def code_is_gone(patch, release):
    """Whether the release has none of the files, classes and functions that the patch edits."""
    stock = Snapshot(Installed(locate(str(releases.tree(release)), None).vllm))
    return not any(
        (document := stock.document(edit.file)) and (not edit.scope or find_scope(document, edit.scope))
        for edit in patch.edits
    )


def prove_release(release, patches, *, alone=(), registry="builtin"):
    """A cell for each patch that has something to show on the release.

    Two pytest processes serve for all. The patches in `alone` are also taken out one by one (`--prove`).
    """
    needed = [patch for patch in patches if needs(release, patch)]
    fixed = [patch for patch in patches if patch.fixed_in and Version(patch.fixed_in) == Version(release)]
    cells = {patch.id: Cell("gone") for patch in fixed if code_is_gone(patch, release)}
    folders = {patch.id: patch.folder for patch in (*needed, *fixed) if patch.id not in cells}
    if not folders:
        return cells
    with tempfile.TemporaryDirectory() as folder:
        root = releases.copy_of(release, Path(folder, "site"))
        # The copy is private, so the first run may leave bytecode that speeds up the others.
        environment = {**_NO_GPU, "PYTHONDONTWRITEBYTECODE": ""}
        stock = run_pytest(
            Subject(str(cpu_python()), [root], {"vllm": root / "vllm"}, environment), folders, _QUIET
        )
        patched = {}
        for platform, ids in _by_platform(needed).items():
            patched |= _problems_when_patched(root, registry, platform, ids, alone)

    for patch_id in folders:
        if patch_id in patched:
            proof = proof_from(stock.of(patch_id))
            problem = patched[patch_id] or ("" if proof.holds else f"on stock: {proof.reason}")
            cells[patch_id] = Cell("proved", problem)
        else:
            graded = grade(patch_id, stock)
            problem = f"{graded.result} on stock, which should have the fix. {'; '.join(graded.failures)}"
            cells[patch_id] = Cell("fixed", stock.crash if graded.result == PASSED else problem)
    return cells


def _by_platform(patches):
    """A platform only chooses patches, so the CUDA wheel serves for all."""
    groups = {}
    for patch in patches:
        platform = patch.platforms[0] if patch.platforms and "cuda" not in patch.platforms else "cuda"
        groups.setdefault(platform, []).append(patch.id)
    return groups


def _problems_when_patched(root, registry, platform, ids, alone):
    """By id, with an empty text for none."""
    target = ["--json", "--root", root, "--patches", registry]
    applied = patchkit("apply", *target, "--platform", platform, *_only(ids), expect=None)
    if applied.returncode:
        return dict.fromkeys(ids, f"apply failed: {applied.output}")
    problems = {}
    environment = {**_NO_GPU, "VIRTUAL_ENV": str(cpu_python().parents[1])}
    singly = [each for each in ids if each in alone]
    for group, options in ((singly, ["--prove"]), ([each for each in ids if each not in alone], [])):
        if group:
            arguments = [*target, *_only(group), *options, "--", *_QUIET]
            problems |= _problems_in(patchkit("test", *arguments, env=environment, expect=None), group)
    patchkit("revert", "--root", root)
    return problems


def _only(ids):
    return [f"--only={each}" for each in ids]


def _problems_in(run, ids):
    results = {patch["id"]: patch["result"] for patch in run.json.get("tests", ())}
    errors = run.json["errors"]
    for_all = [error for error in errors if not error.startswith(tuple(results))]
    return {
        each: "; ".join(for_all)
        if results.get(each) in (PASSED, PROVED)
        else f"when patched: {results.get(each, 'no result')}. {'; '.join(errors)}"
        for each in ids
    }


def main():
    registry = load_registry([]).patches
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", action="append", choices=registry, metavar="ID", help="this patch (repeatable)"
    )
    parser.add_argument("--release", action="append", metavar="V", help="this release (repeatable)")
    parser.add_argument(
        "--alone", action="store_true", help="also take each patch out alone, as --prove does"
    )
    options = parser.parse_args()
    patches = [registry[each] for each in options.only or registry]
    chosen = options.release or sorted({*RELEASES, *filter(None, (p.fixed_in for p in patches))}, key=Version)

    columns = {}
    for release in chosen:
        print(f"vLLM {release}", file=sys.stderr, flush=True)
        columns[release] = prove_release(release, patches, alone=registry if options.alone else ())

    print("| patch |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    problems = []
    for patch in patches:
        cells = {release: column.get(patch.id, Cell("-")) for release, column in columns.items()}
        print(f"| {patch.id} |", " | ".join("FAILED" if c.problem else c.word for c in cells.values()), "|")
        problems += [f"{patch.id} on {release}: {c.problem}" for release, c in cells.items() if c.problem]
        if not options.release and not any(needs(release, patch) for release in columns):
            problems.append(f"{patch.id} is for none of these releases")
    if not any(columns.values()):
        problems.append("no patch is for the chosen releases")
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
