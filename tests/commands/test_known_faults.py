"""What goes wrong with hand-made patch scripts.

The wrong copy is in test_target.py; uv's cache, bytecode and read-only trees are in tests/install/.
"""

import sys

from tests.install.bench import FILES, FIX_B, FIX_F, Bench, identities, replace
from tests.support.cli import write_files

INSERTION = {"file": "vllm/sub/b.py", "find": "B = 2", "insert-after": "B += 1  # MARKER"}


def test_drift_is_no_success_and_nothing_is_half_applied(bench):
    bench.patch("p", FIX_F, replace("vllm/sub/b.py", "B = 7", "B = 8"))
    result = bench.refuses("apply")
    assert result.states == {"p": "drifted"} and result.json["ok"] is False


def test_a_marker_proves_nothing(bench):
    bench.write("vllm/sub/b.py", "B = 2  # MARKER\n")
    bench.patch("p", INSERTION)
    assert bench.refuses("verify", "--applied").states == {"p": "ready"}


def test_one_patched_file_of_two_is_not_applied(bench):
    bench.patch("p", INSERTION, FIX_F)
    bench.run("apply")
    applied = bench.contents()
    bench.write("vllm/a.py", FILES["vllm/a.py"])
    assert bench.gate(expect=1).states == bench.refuses("status").states == {"p": "ready"}
    bench.run("apply")
    assert bench.contents() == applied


def test_an_import_that_has_moved(bench):
    edit = {"file": "vllm/sub/b.py", "find": "B = 2", "insert-before": "from vllm.old import MOVING"}
    bench.patch("p", edit)
    for command in ("verify", "apply"):
        verdict = bench.refuses(command).verdicts["p"]
        assert verdict["state"] == "unresolved" and "vllm.old has no `MOVING`" in verdict["reason"]
    bench.run("apply", "--skip-link-check")


def test_one_patch_cannot_overwrite_another(bench):
    bench.patch("first", FIX_B)
    bench.run("apply")
    bench.patch("second", replace("vllm/sub/b.py", "B = 2", "B = 3"))
    for options in ([], ["--only", "second", "--force"]):
        assert bench.refuses("apply", *options).states == {"first": "applied", "second": "conflict"}


def test_a_revised_patch_replaces_its_predecessor(bench, tmp_path):
    bench.patch("p", INSERTION, FIX_F, {"file": "vllm/new/c.py", "create": "C = 1\n"})
    bench.run("apply")
    fresh = Bench(write_files(tmp_path / "fresh", {"keep": ""}))
    for each in (bench, fresh):
        each.patch("p", {**INSERTION, "insert-after": "B += 2"})
        assert each.refuses("verify", "--applied").states == {"p": "ready"}
        each.run("apply")
    assert bench.contents() == fresh.contents() and bench.text("vllm/sub/b.py") == "B = 2\nB += 2\n"


def test_an_insertion_is_not_repeated(bench):
    bench.patch("p", INSERTION)
    bench.run("apply")
    once = identities(bench.root)
    bench.run("apply")
    bench.run("apply", "--force")
    assert identities(bench.root) == once
    bench.run("apply", "--skip-link-check")  # Other options, so it is planned anew.
    assert bench.text("vllm/sub/b.py").count("MARKER") == 1


def test_a_patch_that_upstream_took_does_not_block_the_build(bench):
    bench.write("vllm/sub/b.py", "B = 2\nB += 1\n")
    bench.patch("p", INSERTION, versions="<0.29")
    assert bench.run("apply").states == bench.gate().states == {"p": "upstream"}


def test_a_nightly_does_not_skip_everything(tmp_path):
    bench = Bench(tmp_path, "0.30.0rc1.dev12+g0e3bb543f.d20260715")
    bench.patch("before", FIX_F, versions=">=0.29,<0.30")
    bench.patch("after", FIX_B, versions=">=0.30")
    assert bench.run("apply").states == {"before": "applied", "after": "applied"}


def test_bytecode_goes_for_every_interpreter_and_place(bench, tmp_path, monkeypatch):
    tags = ["cpython-310", "cpython-314.opt-2", "pypy311"]
    stale = [bench.root / f"vllm/__pycache__/a.{tag}.pyc" for tag in tags]
    stale += [bench.root / "vllm/a.pyc", tmp_path / f"prefix{bench.root}/vllm/a.cpython-312.pyc"]
    unrelated = bench.root / "vllm/__pycache__/ab.cpython-310.pyc"
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path / "prefix"))
    bench.patch("p", FIX_F)
    for run in (lambda: bench.run("apply"), lambda: bench.bare("revert")):
        write_files(tmp_path, dict.fromkeys([*stale, unrelated], "bytecode"))
        run()
        assert not any(file.exists() for file in stale) and unrelated.exists()
