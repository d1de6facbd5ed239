"""`patchkit new`: turn the edits made by hand in the target into a patch."""

from __future__ import annotations

import re
from pathlib import Path

from patchkit.author.draft import Change, Draft, Workbench
from patchkit.commands.request import Request
from patchkit.commands.shared.bases import Bases
from patchkit.commands.shared.hand_edits import HandEdits, find_hand_edits
from patchkit.commands.shared.saving import own_registry, save_drafts
from patchkit.commands.shared.site import Site, open_site
from patchkit.errors import PatchkitError, Refused
from patchkit.install.sync import restore
from patchkit.plan.snapshot import Snapshot
from patchkit.registry.load import PATCH_FILE, load_patch
from patchkit.registry.schema import check_id
from patchkit.report.model import Report

_TEST_SKELETON = '''"""Run vLLM's own code on input that shows the bug.

`patchkit test --prove` checks that this fails without the patch.
"""

import pytest


def test_the_bug_is_fixed():
    pytest.fail("write this test")
'''


def run(request: Request) -> Report:
    registry = own_registry(request)
    check_id(request.id)
    with open_site(request, writing=request.restore) as site:
        edits = find_hand_edits(site, request)
        if not edits.changes:
            raise Refused(
                f"nothing in {site.vllm.root / edits.package} was edited by hand. Edit a file there first"
            )
        report = _save(_draft(site, edits, request), registry, site, edits, request)
        apply = f"`patchkit apply --patches {registry}`"
        next_step = f"your edits are still in the target. Repeat this with --restore, then run {apply}"
        if request.restore:
            try:
                restore(site.installs[edits.package], {edit.path: edit.old for edit in edits.changes})
            except PatchkitError as error:
                raise PatchkitError(
                    f"{report.summary}, but your edits stay in the target: {error}"
                ) from error
            next_step = f"your edits were taken out of the target. Put the patch in their place with {apply}"
        return report._replace(advice=[*report.advice, next_step])


def _save(draft: Draft, registry: Path, site: Site, edits: HandEdits, request: Request) -> Report:
    folder = registry / request.id
    may_keep = request.restore and not request.force and (folder / PATCH_FILE).exists()
    if may_keep and load_patch(folder).edits == draft.patch.edits:
        return Report(
            [site.report([])], edits.notes, summary=f"{folder / PATCH_FILE} has these edits already"
        )
    test = folder / f"test_{re.sub(r'[^A-Za-z0-9]', '_', request.id)}.py"
    skeleton = {} if any(folder.glob("test_*.py")) else {test: _TEST_SKELETON.encode()}
    advice = [
        f"say what the bug is, under `summary`, `description` and `upstream` in {folder / PATCH_FILE}",
        *(f"write the regression test in {file}" for file in skeleton),
    ]
    return save_drafts(request, [draft], site.report([]), edits.notes, skeleton)._replace(advice=advice)


def _draft(site: Site, edits: HandEdits, request: Request) -> Draft:
    bases, installed = Bases({}, site, site.assume_version), site.installs[edits.package]
    originals = Snapshot(installed).with_contents({edit.path: edit.original for edit in edits.changes})
    others = [patch for patch in site.recorded({}).values() if patch.id != request.id]
    bench = Workbench(edits.package, originals, bases.version(edits.package), others, bases.platform)

    # A patch that replaces its applied form keeps that form's changes to files not edited since.
    earlier = site.entries.get(request.id)
    kept = earlier.verdict.files if earlier and earlier.package == edits.package else ()
    goal = {path: installed.on_disk(path) for path in sorted({*kept, *(edit.path for edit in edits.changes)})}
    header = {
        "summary": request.summary or f"Edits to {', '.join(goal)}",
        "versions": bases.default_range(edits.package) if request.versions is None else request.versions,
    }
    return bench.add(request.id, header, Change(Snapshot(installed).with_contents(goal).changes))
