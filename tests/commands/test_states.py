"""Each state, whether it holds, and which wins where two fit."""

import pytest

from tests.install.bench import FIX_B, FIX_F, FIX_G, FIX_K, replace

GONE = replace("vllm/a.py", "gone()", "f()")
TWICE = replace("vllm/a.py", "return $X", "return -$X")
UNKNOWN_NAME = replace("vllm/a.py", "return 1", "return missing")
OLDER, NEWER = ">=0.30", "<0.29"
HOLDING = {"not-applicable", "upstream", "applied", "ready"}
CASES = {
    "ready": ("ready", [FIX_F], {}, ""),
    "too old, matching": ("not-applicable", [FIX_F], {"versions": OLDER}, "match all the same"),
    "too old, not matching": ("not-applicable", [GONE], {"versions": OLDER}, "do not match"),
    "excluded": ("not-applicable", [FIX_F], {"versions": ">=0.28,!=0.29.0"}, "!=0.29.0"),
    "other platform": ("not-applicable", [FIX_F], {"platforms": ["rocm"]}, "rocm, not cuda"),
    "fixed-in": ("upstream", [GONE], {"fixed_in": "0.29.0", "versions": NEWER}, "fixed in 0.29.0"),
    "fixed-if": ("upstream", [GONE], {"fixed_if": {"file": "vllm/old.py", "find": "OLD = $X"}}, "fixed-if"),
    "already there": ("upstream", [replace("vllm/sub/b.py", "B = 1", "B = 2")], {}, "already there"),
    "package is absent": ("unchecked", [FIX_K], {"package": "other"}, "other"),
    "anchor gone": ("drifted", [GONE], {}, "edit 1"),
    "scope gone": ("drifted", [{**FIX_F, "in": "h"}], {}, "h"),
    "file gone": ("drifted", [{**FIX_F, "file": "vllm/z.py"}], {}, "file is gone"),
    "twice": ("ambiguous", [TWICE], {}, "edit 1"),
    "no compile": ("unresolved", [replace("vllm/sub/b.py", "B = 2", "return 2")], {}, "compile"),
    "unknown name": ("unresolved", [UNKNOWN_NAME], {}, "missing"),
    "too new": ("unverified", [FIX_F], {"versions": NEWER}, "--allow-unverified"),
    "platform before fixed-in": ("not-applicable", [FIX_F], {"platforms": ["cpu"], "fixed_in": "0.1"}, ""),
    "platform before package": ("not-applicable", [FIX_K], {"platforms": ["rocm"], "package": "other"}, ""),
    "drifted before ambiguous": ("drifted", [TWICE, GONE], {}, "edit 2"),
    "drifted before unverified": ("drifted", [GONE], {"versions": NEWER}, ""),
    "unresolved before unverified": ("unresolved", [UNKNOWN_NAME], {"versions": NEWER}, ""),
}


@pytest.mark.parametrize("case", CASES)
def test_verify_and_apply_agree_on_the_state(bench, case):
    state, edits, keys, reason = CASES[case]
    bench.patch("p", *edits, **keys)
    options, status = ("--platform", "cuda", "--allow-empty"), int(state not in HOLDING)
    verdict = bench.refuses("verify", *options, expect=status).verdicts["p"]
    assert (verdict["state"], verdict["holds"]) == (state, not status) and reason in verdict["reason"]
    applied = bench.refuses("apply", *options) if status else bench.run("apply", *options)
    assert applied.states == {"p": "applied" if state == "ready" else state}
    if not status:
        assert bench.run("apply", *options).states == bench.gate().states == applied.states


def test_every_failure_is_listed(bench):
    for name, edit in {"a": GONE, "b": TWICE, "c": FIX_B, "d": UNKNOWN_NAME}.items():
        bench.patch(name, edit)
    bench.patch("e", FIX_G, requires=["a"])
    expected = {"a": "drifted", "b": "ambiguous", "c": "ready", "d": "unresolved", "e": "conflict"}
    assert bench.refuses("apply").states == expected


def test_a_patch_may_build_on_one_that_it_requires(bench):
    bench.patch("z-base", FIX_F)
    bench.patch("a-top", replace("vllm/a.py", "return 100", "return 101"), requires=["z-base"])
    assert list(bench.run("apply").states.items()) == [("z-base", "applied"), ("a-top", "applied")]
    assert "return 101" in bench.text("vllm/a.py")
    assert set(bench.gate().states.values()) == {"applied"}


def test_modified(bench):
    bench.patch("a", FIX_F)
    bench.patch("b", FIX_B)
    bench.run("apply")
    applied = bench.contents()
    bench.write("vllm/a.py", bench.text("vllm/a.py") + "MINE = 1\n")
    for command in (["apply"], ["apply", "--only", "b"], ["apply", "--skip", "a"], ["verify"], ["status"]):
        assert bench.refuses(*command).states == {"a": "modified", "b": "applied"}
    for command in (["revert"], ["revert", "--only", "b"], ["verify", "--applied"]):
        assert bench.refuses(*command).states["a"] == "modified"
    bench.refuses("apply", "--force", "--dry-run", expect=0)
    bench.run("apply", "--force")
    assert bench.contents() == applied


@pytest.mark.parametrize(
    ("edit", "keys"),
    [(FIX_B, {}), (FIX_F, {"fixed_in": "0.29.0"}), (FIX_K, {"package": "other"})],
    ids=["another file", "upstream now", "another package"],
)
def test_a_hand_edit_is_safe_from_any_revision_of_its_patch(bench, edit, keys):
    bench.add_other()
    bench.patch("p", FIX_F)
    bench.run("apply")
    bench.write("vllm/a.py", "MINE = 1\n")
    bench.patch("p", edit, **keys)
    assert bench.refuses("apply").states == {"p": "modified"}


def test_force_brings_back_a_deleted_folder(bench):
    (bench.root / "vllm/sub/__init__.py").unlink()
    stock = bench.contents()
    bench.patch("p", FIX_B)
    bench.run("apply")
    (bench.root / "vllm/sub/b.py").unlink()
    (bench.root / "vllm/sub").rmdir()
    assert bench.refuses("revert").states == {"p": "modified"}
    bench.bare("revert", "--force")
    assert bench.contents() == stock


def test_an_edit_made_before_patchkit_came_survives(bench):
    bench.write("vllm/a.py", bench.text("vllm/a.py") + "MINE = 1\n")
    edited = bench.contents()
    bench.patch("p", FIX_F)
    bench.run("apply")
    assert "MINE = 1" in bench.text("vllm/a.py")
    bench.bare("revert")
    assert bench.contents() == edited
