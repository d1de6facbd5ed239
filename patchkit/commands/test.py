"""`patchkit test`: run the applied patches' regression tests against the target."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from patchkit.commands.request import Request
from patchkit.commands.shared.judgement import Judgement
from patchkit.commands.shared.site import Site, open_site
from patchkit.errors import PatchkitError
from patchkit.plan.verdict import State
from patchkit.registry.load import load_registry
from patchkit.registry.patch import Patch
from patchkit.registry.selection import in_order, select
from patchkit.report.model import Report, Table, count_of
from patchkit.testing.grade import NO_TESTS, NOT_TESTED, PASSED, Grade, grade
from patchkit.testing.interpreter import interpreter_for
from patchkit.testing.junit import as_junit
from patchkit.testing.proof import Proof, prove
from patchkit.testing.results import Outcome
from patchkit.testing.runner import Subject, has_tests, run_pytest


def run(request: Request) -> Report:
    _check_settings(request)
    with open_site(request) as site:
        registry = load_registry(request.patches)
        grades: dict[str, Grade] = {}
        folders: dict[str, Path] = {}
        for each in _chosen(site, registry.patches, request):
            patch = registry.patches.get(each)
            if obstacle := _obstacle(site, each, patch):
                grades[each] = Grade(each, NOT_TESTED, problem=obstacle)
                continue
            grades[each] = Grade(each, NO_TESTS)
            if patch and patch.folder and has_tests(patch.folder):
                folders[each] = patch.folder

        notes, failures = [*site.target.warnings, *registry.notes], []
        if folders:
            subject = _subject(site, request)
            notes += _how_it_ran(site, subject)
            results = run_pytest(subject, folders, request.pytest_args)
            failures += [f"{results.crash}. Its output is above"] if results.crash else []
            for each, folder in folders.items():
                grades[each] = graded = grade(each, results, skips_fail=request.require_gpu)
                if request.prove and graded.result == PASSED:
                    grades[each] = graded.with_proof(_prove(site, subject, graded, folder, request))
        for each, graded in grades.items():
            if request.prove and not graded.proof and not graded.failures:
                grades[each] = graded.with_proof(Proof(False, f"no test of it ran ({graded.result})"))

        graded_all = list(grades.values())
        if not failures and (nothing := _why_nothing_ran(graded_all)):
            if request.allow_empty or (site.options.allow_empty and not grades):
                notes.append(nothing)
            else:
                failures.append(f"{nothing}. If that is expected, pass --allow-empty")
        if request.junit:
            Path(request.junit).write_bytes(as_junit(graded_all, failures))
        return _report(site, graded_all, notes, failures)


def _check_settings(request: Request) -> None:
    """Before the tests, which may take an hour."""
    if (device := os.environ.get("PATCHKIT_TEST_DEVICE", "")) not in ("", "cpu"):
        raise PatchkitError(f"PATCHKIT_TEST_DEVICE is `{device}`. Set it to `cpu`, or unset it for the GPU")
    file = Path(request.junit)
    is_writable = os.access(file, os.W_OK) if file.exists() else os.access(file.parent, os.W_OK)
    if request.junit and (file.is_dir() or not is_writable):
        raise PatchkitError(f"--junit: cannot write {file}. Name a file in a folder that you may write to")


def _chosen(site: Site, registry: Mapping[str, Patch], request: Request) -> list[str]:
    """The selected patches that are applied, and any that --only names outright."""
    selection = select(registry, site.recorded(registry), request.only, request.skip)
    wanted = selection.selected.union(() if request.only else selection.foreign)
    applied = [each for each, entry in site.entries.items() if entry.verdict.state is State.APPLIED]
    return list(dict.fromkeys([*(each for each in applied if each in wanted), *request.only]))


def _obstacle(site: Site, patch_id: str, patch: Patch | None) -> str:
    """Why a run of the tests in this registry would say nothing about what is applied."""
    entry = site.entries.get(patch_id)
    if entry is None or entry.verdict.state is State.READY:
        return "it is not applied. Run `patchkit apply`"
    verdict = site.checked_by_hash(entry)
    if verdict.state is not State.APPLIED:
        return f"it is {verdict.state.value}, not applied: {verdict.reason}"
    if patch is None:
        return (
            "it is applied, but in no given registry, so its tests cannot be found. "
            f"Add its registry with --patches, or pass --skip {patch_id}"
        )
    if patch.body != entry.body:
        return f"what is applied differs from the patch in {patch.folder}. Run `patchkit apply` first"
    return ""


def _subject(site: Site, request: Request) -> Subject:
    folders = (each.root / top for each in site.distinct_installs for top in each.top_levels)
    packages = {folder.name: folder for folder in folders if (folder / "__init__.py").is_file()}
    # The tests run in another folder.
    model = os.path.abspath(request.model) if os.path.exists(request.model) else request.model
    return Subject(
        interpreter_for(site.target),
        [] if site.target.python else [site.vllm.root],
        packages,
        {"PATCHKIT_TEST_MODEL": model} if model else {},
    )


def _how_it_ran(site: Site, subject: Subject) -> list[str]:
    notes = [] if site.target.python else [f"the tests ran in {subject.python}"]
    if os.environ.get("PATCHKIT_TEST_DEVICE"):
        notes.append("PATCHKIT_TEST_DEVICE=cpu is set, so no test ran on a GPU")
    return notes


def _prove(site: Site, subject: Subject, graded: Grade, folder: Path, request: Request) -> Proof:
    recorded, leaving = in_order(site.recorded({}).values()), {graded.id}
    for patch in recorded:
        if leaving.intersection(patch.requires):
            leaving.add(patch.id)
    rest = Judgement.of_receipt(site, [patch for patch in recorded if patch.id not in leaving])
    if broken := next((verdict for verdict in rest.plan.verdicts if not verdict.state.holds), None):
        return Proof(False, f"{broken.id} does not hold without it ({broken.reason}). Add it to `requires`")
    undo: dict[Path, dict[str, bytes | None]] = {}
    for installed in site.distinct_installs:
        files = {path: installed.read(path) for path in installed.tracked} | dict(rest.files_of(installed))
        changed = {path: data for path, data in files.items() if data != installed.on_disk(path)}
        undo.setdefault(installed.root, {}).update(changed)
    print(f"proving {graded.id}: a test must fail without it", file=sys.stderr, flush=True)
    passed = [case.test for case in graded.cases if case.outcome is Outcome.PASSED]
    return prove(subject, graded.id, folder, passed, undo, request.pytest_args)


def _why_nothing_ran(grades: Sequence[Grade]) -> str:
    if any(each.failures or each.count(Outcome.PASSED) for each in grades):
        return ""
    if not grades:
        return "no test ran: no selected patch is applied here (see `patchkit status`)"
    if any(each.cases for each in grades):
        return "no test ran: every one was skipped"
    if all(each.result == NO_TESTS for each in grades):
        return "no test ran: the applied patches have none"
    return "no test ran: the arguments for pytest select none"


def _report(site: Site, grades: Sequence[Grade], notes: list[str], failures: list[str]) -> Report:
    columns = {
        "passed": [Outcome.PASSED],
        "failed": [Outcome.FAILED, Outcome.ERROR],
        "skipped": [Outcome.SKIPPED],
    }
    rows = [[g.id, *(str(g.count(*kinds)) for kinds in columns.values()), g.result] for g in grades]
    totals = [f"{sum(g.count(*kinds) for g in grades)} {name}" for name, kinds in columns.items()]
    proved = sum(bool(g.proof and g.proof.holds) for g in grades)
    proofs = f"; {proved} of {count_of(len(grades), 'patch')} proved" if any(g.proof for g in grades) else ""
    failures = [*(line for g in grades for line in g.failures), *failures]
    tests = [
        {
            "id": g.id,
            "result": g.result,
            "proof": g.proof and g.proof._asdict(),
            "cases": [{"test": c.test, "outcome": c.outcome.value, "message": c.message} for c in g.cases],
        }
        for g in grades
    ]
    return Report(
        [site.report([site.checked_by_hash(site.entries[g.id]) for g in grades if g.id in site.entries])],
        [*notes, *(note for g in grades for note in g.notes)],
        failures,
        ", ".join(totals) + proofs,
        ok=not failures,
        table=Table(["patch", *columns, "result"], rows) if rows else None,
        data={"tests": tests},
    )
