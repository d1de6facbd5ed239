"""`patchkit test`: what it runs, where, and what it leaves behind."""

import os
import subprocess
import sys
import sysconfig
from xml.etree import ElementTree

import pytest

from tests.support.cli import contents, patchkit, write_files
from tests.support.tiny import tiny_install
from tests.testing.bench import BUGGY, NEEDS_A_GPU, PASSES, SEES_THE_BUG, errors, notes, results


def bare_python(folder, *paths):
    """An interpreter that has only what is in `paths`."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [site] = folder.glob("lib/python*/site-packages")
    (site / "more.pth").write_text("".join(f"{path}\n" for path in paths))
    return folder / "bin/python"


def test_report_is_on_stdout_and_pytests_output_is_not(bench):
    bench.add("fix", SEES_THE_BUG).apply()
    run = patchkit("test", "--root", bench.root, "--patches", bench.registry)
    assert [line.split() for line in run.stdout.splitlines()[-3:-1]] == [
        ["patch", "passed", "failed", "skipped", "result"],
        ["fix", "1", "0", "0", "passed"],
    ]
    assert "test session starts" in run.stderr
    assert "test session starts" not in run.stdout


def test_nothing_is_written_to_the_target_the_registry_or_the_current_folder(bench):
    littering = """
        import os, pathlib
        def test_litter():
            os.write(1, b"noise")
            pathlib.Path(__file__).with_name("beside").touch()
            pathlib.Path("here").touch()
    """
    write_files(bench.registry, {"fix/test_answer.py": SEES_THE_BUG})
    bench.add("fix", littering).apply()
    (bench.folder / "tmp").mkdir()
    before = contents(bench.folder)
    env = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": "", "TMPDIR": str(bench.folder / "tmp")}
    run = bench.test("--prove", "--", "-s", cwd=bench.folder, env=env)
    assert results(run) == {"fix": "proved"}
    assert contents(bench.folder) == before


def test_vllm_in_the_current_folder_is_not_the_one_tested(bench):
    bench.add("fix", SEES_THE_BUG).apply()
    checkout = tiny_install(bench.folder / "checkout", {"vllm/sub/one.py": BUGGY})
    write_files(checkout, {"conftest.py": "1 / 0", "pytest.ini": "[pytest]\naddopts = -k nothing"})
    assert results(bench.test(cwd=checkout)) == {"fix": "passed"}


@pytest.mark.parametrize("file", ["conftest.py", "test_a.py"])
def test_run_that_imports_another_vllm_is_refused(bench, file):
    other = tiny_install(bench.folder / "other", {})
    bench.add("fix", PASSES).apply()
    write_files(bench.registry, {f"fix/{file}": f"import sys\nsys.path.insert(0, '{other}')\nimport vllm"})
    assert f"import vllm from {other}/vllm" in errors(bench.test(expect=2))


def test_python_target_runs_the_tests_itself(bench):
    python = bare_python(bench.folder / "venv", bench.root, sysconfig.get_path("purelib"))
    bench.add("fix", f"{SEES_THE_BUG}import sys\ndef test_python(): assert sys.executable == '{python}'")
    run = patchkit("test", "--json", "--prove", "--python", python, "--patches", bench.apply().registry)
    assert results(run) == {"fix": "proved"}


def test_target_without_pytest(bench):
    python = bare_python(bench.folder / "venv", bench.add("fix", PASSES).apply().root)
    run = patchkit("test", "--python", python, "--patches", bench.registry, expect=2)
    assert f"pytest is not installed for {python}" in run.stderr


def test_root_prefers_an_interpreter_with_torch(bench):
    if os.path.isdir(f"{sysconfig.get_path('purelib')}/torch"):
        pytest.skip("patchkit's own environment has torch, so it comes first")
    python = bare_python(bench.folder / "venv", bench.root, sysconfig.get_path("purelib"))
    run = bench.add("fix", PASSES).apply().test(env={"VIRTUAL_ENV": str(bench.folder / "venv")})
    assert f"the tests ran in {python}" in notes(run)


@pytest.mark.parametrize(
    ("gpus", "device", "outcome", "vllm_device"),
    [(0, "", "skipped", "cpu"), (1, "", "passed", None), (0, "cpu", "passed", "cpu")],
)
def test_gpu_tests_and_the_environment(bench, gpus, device, outcome, vllm_device):
    checks = f"""
from os import environ
def test_environment():
    assert environ.get("VLLM_TARGET_DEVICE") == {vllm_device!r}
    assert environ["VLLM_NO_USAGE_STATS"] == environ["DO_NOT_TRACK"] == "1"
    assert environ["VLLM_HOST_IP"] == "127.0.0.1"
    assert environ["PATCHKIT_TEST_MODEL"] == "org/model"
"""
    bench.add("fix", NEEDS_A_GPU + checks).apply().see_gpus(gpus)
    run = bench.test("--model", "org/model", env={"PATCHKIT_TEST_DEVICE": device})
    assert [case["outcome"] for case in run.json["tests"][0]["cases"]] == [outcome, "passed"]
    assert ("needs a GPU" in notes(run)) == (outcome == "skipped")
    assert ("no test ran on a GPU" in notes(run)) == bool(device)


def test_model_may_be_a_relative_path(bench):
    bench.add("fix", "import os\ndef test_it(): assert os.path.isdir(os.environ['PATCHKIT_TEST_MODEL'])")
    assert results(bench.apply().test("--model", "site", cwd=bench.folder)) == {"fix": "passed"}


def test_selection(bench):
    bench.add("base", PASSES).add("top", PASSES, find="42", replace="43", requires=["base"])
    bench.add("other", "def test_it(): assert False", file="vllm/two.py").apply()
    assert results(bench.test("--only", "top")) == {"base": "passed", "top": "passed"}
    assert results(bench.test("--skip", "other", "--skip", "base")) == {"top": "passed"}
    assert results(bench.test("--", "-k", "control"))["other"] == "deselected"
    assert "there is no patch `typo`" in errors(bench.test("--only", "typo", expect=2))


def test_helper_modules_are_found_and_must_not_clash(bench):
    bench.add("fix", f"import helper\n{PASSES}").add("other", PASSES, file="vllm/two.py").apply()
    write_files(bench.registry, {"fix/helper.py": "A = 1"})
    assert results(bench.test()) == {"fix": "passed", "other": "passed"}
    write_files(bench.registry, {"other/helper.py": "A = 2"})
    assert "would be one module" in errors(bench.test(expect=2))


def test_junit_has_every_test_proof_and_untested_patch(bench):
    bench.add("fix", SEES_THE_BUG + NEEDS_A_GPU)
    bench.add("bad", "def test_it(): raise ValueError('<\\x1b\\0&')", file="vllm/two.py")
    bench.add("bare", find="42", replace="41 + 1", requires=["fix"]).apply()
    bench.test("--prove", "--junit", "out.xml", cwd=bench.folder, expect=1)
    suites = ElementTree.parse(bench.folder / "out.xml").getroot()
    assert {
        suite.get("name"): {case.get("name"): [child.tag for child in case] for case in suite}
        for suite in suites
    } == {
        "fix": {"test_answer": [], "test_kernel": ["skipped"], "proof": []},
        "bad": {"test_it": ["failure"]},
        "bare": {"tests": ["skipped"], "proof": ["failure"]},
    }
    assert sum(int(suite.get("failures")) for suite in suites) == 2


def test_bad_settings(bench):
    bench.add("fix", PASSES).apply()
    assert "cannot write" in errors(bench.test("--junit", bench.folder / "no/out.xml", expect=2))
    assert "PATCHKIT_TEST_DEVICE" in errors(bench.test(env={"PATCHKIT_TEST_DEVICE": "gpu"}, expect=2))
    assert "refused its arguments" in errors(bench.test("--", "--no-such-option", expect=2))
