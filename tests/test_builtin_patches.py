"""Every built-in patch's tests fail on stock vLLM and pass when it is patched, on at least one release.

`python -m benchmarks.prove_registry` does the same on all of them.
"""

import pytest

from benchmarks.prove_registry import RELEASES, code_is_gone, needs, prove_release
from patchkit.registry.load import load_registry
from tests.support.cli import patchkit, write_files, write_patch
from tests.support.releases import slim_wheel

PATCHES = load_registry([]).patches
GDN = ["gdn-short-prefill", "hybrid-prefill-graph-guard", "ubatch-keep-prefill-flags"]
GDN_RELEASES = ["0.28.0", "0.29.0", "0.30.0"]
DEFAULT_IMAGE = "0.29.0"


def assignments():
    """The patches to prove on each release. A release costs two imports of vLLM, so few are chosen."""
    chosen = {release: list(GDN) for release in GDN_RELEASES}
    left = [patch for patch in PATCHES.values() if patch.id not in GDN]
    while left:
        cover = {release: [patch for patch in left if needs(release, patch)] for release in RELEASES}
        release = max(RELEASES, key=lambda each: (bool(cover[each]) and each in chosen, len(cover[each])))
        if not cover[release]:
            break
        chosen.setdefault(release, []).extend(patch.id for patch in cover[release])
        left = [patch for patch in left if patch not in cover[release]]
    return chosen


def test_every_patch_has_a_release_to_be_proved_on():
    assert {each for ids in assignments().values() for each in ids} == set(PATCHES)


@pytest.mark.parametrize("release", assignments())
def test_patches_are_proved(release):
    ids = assignments()[release]
    cells = prove_release(
        release, [PATCHES[each] for each in ids], alone=GDN if release == DEFAULT_IMAGE else ()
    )
    assert cells == dict.fromkeys(ids, ("proved", ""))


@pytest.mark.parametrize("release", RELEASES)
def test_the_registry_holds_on_a_release_and_on_its_candidate(release):
    """A candidate is judged by its code, so each patch must be able to tell upstream's fix from drift."""
    verify = ("verify", "--json", "--vllm", slim_wheel(release))
    assert patchkit(*verify, "--assume-version", f"{release}rc1").states == patchkit(*verify).states


def test_code_is_gone_only_with_its_file_or_function():
    assert [code_is_gone(PATCHES[each], PATCHES[each].fixed_in) for each in GDN] == [False, True, True]


def test_proof_catches_bad_patches(tmp_path):
    """These tests read a file in place of importing vLLM, which keeps this quick."""
    reads = (
        "import importlib.util, pathlib\n"
        "TEXT = pathlib.Path(importlib.util.find_spec('vllm').origin).with_name('version.py').read_text()\n"
    )
    cases = {
        "good": ("'# good' in TEXT", {}),
        "for-rocm": ("'# for-rocm' in TEXT", {"platforms": ["rocm"]}),
        "blind": ("TEXT", {}),
        "broken": ("not TEXT", {}),
        "fixed": ("TEXT", {"fixed_in": "0.29.0"}),
        "not-fixed": ("not TEXT", {"fixed_in": "0.29.0"}),
    }
    for each, (claim, keys) in cases.items():
        edit = {
            "file": "vllm/version.py",
            "find-text": "def _prev_minor_version():",
            "insert-before": f"# {each}\n",
        }
        write_patch(tmp_path, each, edit, **keys)
        write_files(tmp_path, {f"{each}/test_it.py": f"{reads}def test_it(): assert {claim}"})
    cells = prove_release("0.29.0", load_registry([str(tmp_path)]).patches.values(), registry=tmp_path)
    assert {each: cell.word for each, cell in cells.items() if not cell.problem} == {
        "good": "proved",
        "for-rocm": "proved",
        "fixed": "fixed",
    }
    assert set(cells) == set(cases)
