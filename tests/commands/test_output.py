"""JSON, plain text, usage errors, `list`, `show`, and what the quick commands import."""

import os
import subprocess
import sys

import pytest

import patchkit as package
from tests.install.bench import EVERY_KIND, FIX_B, FIX_F, FIX_G, Bench, identities, replace
from tests.install.forked import forked
from tests.support.cli import patchkit
from tests.support.tiny import tiny_wheel


@pytest.mark.parametrize("command", ["apply", "verify", "diff", "status", "revert"])
def test_json_has_one_shape(bench, command):
    bench.patch("p", FIX_F)
    bench.run("apply")
    result = (bench.bare if command in ("status", "revert") else bench.run)(command)
    [target] = result.json["targets"]
    assert target["version"] == "0.29.0" and {"id", "state", "reason"} <= target["patches"][0].keys()
    assert result.json["ok"] is True and result.stderr == ""


def test_json_on_failure(bench):
    bench.patch("p", replace("vllm/a.py", "gone()", "f()"))
    assert bench.run("verify", expect=1).json["ok"] is False
    bench.patch("p", {**FIX_F, "fnid": "x"})
    refusal = bench.refuses("apply", expect=2).json
    assert refusal["ok"] is False and refusal["targets"] == [] and "fnid" in refusal["errors"][0]


def test_a_log_gets_one_plain_line_for_each_patch(bench):
    bench.patch("p", FIX_F)
    bench.patch("q", FIX_B, fixed_in="0.29.0")
    lines = patchkit("apply", "--root", bench.root, "--patches", bench.registry).stdout.splitlines()
    assert [line.split(maxsplit=2) for line in lines[3:5]] == [
        ["p", "applied"],
        ["q", "upstream", "fixed in 0.29.0"],
    ]
    assert lines[-1] == "1 applied, 1 upstream; 1 file patched"


@pytest.mark.parametrize(
    "words",
    [
        "",
        "patch",
        "--json apply",
        "apply --vllm 0.29.0",
        "revert --patches x",
        "apply --dry",
        "apply --platform tpuu",
        "verify --vllm 0.29.0 --applied",
        "verify --package triton==3.5.0",
        "show no-such-patch",
        "list --patches /no/such/folder",
    ],
)
def test_bad_usage_is_exit_2(bench, words):
    target = ["--root", bench.root] if "--package" in words else []
    result = forked(*words.split(), *target, expect=2)
    assert "error" in result.stderr and "not installed" not in result.stderr and result.stdout == ""


def test_version():
    assert patchkit("--version").stdout == f"patchkit {package.__version__}\n"


def test_git_takes_the_diff_of_every_kind_of_edit(bench, tmp_path):
    bench.patch("p", *EVERY_KIND)
    (tmp_path / "twin").mkdir()
    twin = Bench(tmp_path / "twin")
    before = forked("diff", "--root", bench.root, "--patches", bench.registry).stdout
    bench.run("apply")
    assert forked("diff", "--root", bench.root, "--patches", bench.registry).stdout == before
    subprocess.run(
        ["git", "--git-dir=/nonexistent", "apply"], input=before, text=True, cwd=twin.root, check=True
    )
    ours, theirs = (
        {p: d for p, (d, _) in each.contents().items() if p.startswith("vllm/")} for each in (bench, twin)
    )
    assert ours == theirs


def test_list_says_which_bugs_the_target_has(bench, tmp_path):
    bench.patch("done", FIX_F)
    bench.patch("open", FIX_G)
    bench.patch("fixed", FIX_B, fixed_in="0.29.0")
    bench.patch("future", FIX_B, versions=">=0.30")
    bench.patch("past", FIX_B, versions="<0.29")
    bench.run("apply", "--only", "done")
    bugs = {"open": "affected", "fixed": "fixed upstream", "future": "not applicable", "past": "unknown"}
    assert {each["id"]: each["bug"] for each in bench.run("list").json["patches"]} == {
        "done": "patched",
        **bugs,
    }
    release = forked("list", "--patches", bench.registry, "--vllm", tiny_wheel(tmp_path, {}), "--json")
    assert {each["id"]: each["bug"] for each in release.json["patches"]} == {"done": "affected", **bugs}


def test_list_and_show_need_no_target():
    assert "gdn-short-prefill" in patchkit("list", env={"PATH": "", "VIRTUAL_ENV": ""}).stdout
    shown = forked("show", "gdn-short-prefill").stdout
    assert "split_decodes_and_prefills" in shown and "vllm/issues/51562" in shown
    assert forked("show", "gdn-short-prefill", "--json").json["patch"]["fixed-in"] == "0.31.0"


def imports_of(*arguments):
    log = patchkit(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_the_quick_commands_import_little(bench):
    bench.patch(
        "p", replace("vllm/a.py", "return 1", "return 1 + 2"), fixed_if={"file": "vllm/a.py", "find": "h()"}
    )
    bench.patch("q", replace("vllm/sub/b.py", "2", "1 + 2"))
    target, patches = ("--root", bench.root), ("--patches", bench.registry)
    heavy = {"libcst", "rich", "requests", "tomlkit", "patchkit.plan.planner"}
    assert not heavy & imports_of("list", *target, *patches)
    assert "patchkit.plan.planner" in imports_of("apply", *target, *patches)
    for words in (["--help"], ["list", *target], ["status", *target], ["apply", *target, *patches]):
        assert not heavy & imports_of(*words), words


def test_a_new_patchkit_has_no_need_to_write(bench, monkeypatch):
    bench.patch("p", FIX_F)
    bench.run("apply")
    before = identities(bench.root)
    monkeypatch.setattr("patchkit.commands.shared.judgement.__version__", "99.0")
    assert bench.run("apply").states == {"p": "applied"} and identities(bench.root) == before


def test_a_closed_pipe_is_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "patchkit", "show", "gdn-short-prefill"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
