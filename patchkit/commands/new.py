"""`patchkit new`: turn the edits made by hand in the target into a patch."""

from __future__ import annotations

import re

from patchkit.author.draft import Change, Workbench
from patchkit.commands.authoring import Bases, check_free, own_registry, save_drafts
from patchkit.commands.hand_edits import find_hand_edits
from patchkit.commands.request import Request
from patchkit.commands.site import open_site
from patchkit.errors import Refused
from patchkit.plan.snapshot import Snapshot
from patchkit.report.model import Report
from patchkit.rewrite.document import Document

_TEST_SKELETON = '''"""Run vLLM's own code on input that shows the bug.

`patchkit test --prove` checks that this fails without the patch.
"""

import pytest


def test_the_bug_is_fixed():
    pytest.fail("write this test")
'''


def run(request: Request) -> Report:
    registry = own_registry(request)
    check_free(registry, request.id, request)
    with open_site(request) as site:
        edits = find_hand_edits(site, request)
        if not edits.changes:
            raise Refused(
                f"nothing in {site.vllm.root / edits.package} was edited by hand. Edit a file there first"
            )
        bases, installed = Bases({}, site, site.assume_version), site.installs[edits.package]
        originals = Snapshot(installed).with_changes(
            {
                e.path: None if e.original is None else Document.from_bytes(e.original, e.path)
                for e in edits.changes
            }
        )
        applied = [patch for patch in site.recorded({}).values() if patch.id != request.id]
        bench = Workbench(edits.package, originals, bases.version(edits.package), applied)
        header = {
            "summary": request.summary or f"Edits to {', '.join(change.path for change in edits.changes)}",
            "versions": bases.default_range(edits.package) if request.versions is None else request.versions,
        }
        draft = bench.add(
            request.id, header, Change({e.path: Document.from_bytes(e.new, e.path) for e in edits.changes})
        )

        folder = registry / request.id
        test = folder / f"test_{re.sub(r'[^A-Za-z0-9]', '_', request.id)}.py"
        skeleton = {} if any(folder.glob("test_*.py")) else {test: _TEST_SKELETON.encode()}
        is_tracked = all(change.path in installed.tracked for change in edits.changes)
        first = (
            f"run `patchkit apply --patches {registry} --force`"
            if is_tracked
            else f"reinstall {edits.package}, then run `patchkit apply --patches {registry}`"
        )
        advice = [
            *(f"write the regression test in {file}" for file in skeleton),
            f"your edits are still in the target. To put the patch in their place, {first}",
        ]
        return save_drafts(request, [draft], site.report([]), edits.notes, skeleton)._replace(advice=advice)
