"""`patchkit test --prove`."""

import compileall
from py_compile import PycInvalidationMode

import pytest

from patchkit.testing.overlay import lay_over
from tests.support.tiny import tiny_install
from tests.testing.bench import BUGGY, NEEDS_A_GPU, PASSES, SEES_THE_BUG, errors, results

ADDS_A_MODULE = {"file": "vllm/added.py", "create": "NAME = 1\n"}
ADDS_A_NAME = {"file": "vllm/two.py", "find-text": "def answer", "insert-before": "NAME = 1\n"}


def test_each_patch_is_taken_out_alone(bench):
    """`blind` has a test that fails on stock, but only for the other patch's bug."""
    bench.add("fix", SEES_THE_BUG).add("blind", SEES_THE_BUG, file="vllm/two.py").apply()
    run = bench.test("--prove", expect=1)
    assert results(run) == {"blind": "not proved", "fix": "proved"}
    assert "blind is not proved: no test fails without it" in errors(run)


def test_what_requires_a_patch_leaves_with_it(bench):
    reads = "from vllm.sub import one\ndef test_it(): assert one.answer() >= {}"
    bench.add("base", reads.format(1), replace="1")
    bench.add("middle", reads.format(2), find="1", replace="2", requires=["base"])
    bench.add("top", reads.format(3), find="2", replace="3", requires=["middle"]).apply()
    proofs = {patch["id"]: patch["proof"]["reason"] for patch in bench.test("--prove").json["tests"]}
    assert [reason.rpartition("assert ")[2] for reason in proofs.values()] == ["0 >= 1", "1 >= 2", "2 >= 3"]


@pytest.mark.parametrize(
    "tests",
    [
        f"import vllm.added\n{PASSES}",
        "def test_it(): import vllm.added",
        "from vllm import two\ndef test_it(): assert two.NAME",
        "import pytest\nfrom vllm.sub import one\n"
        "@pytest.fixture\ndef fixed(): assert one.answer()\ndef test_it(fixed): pass",
        "import os\nfrom vllm.sub import one\ndef test_it(): one.answer() or os._exit(1)",
    ],
    ids=["import", "import in the body", "missing name", "fixture", "crash"],
)
def test_error_is_no_proof(bench, tests):
    run = bench.add("fix", tests, ADDS_A_MODULE, ADDS_A_NAME).apply().test("--prove", expect=1)
    assert results(run) == {"fix": "not proved"}
    assert "is no proof" in errors(run)


def test_proof_may_follow_an_error(bench):
    bench.add("fix", f"def test_first(): import vllm.added\n{SEES_THE_BUG}", ADDS_A_MODULE).apply()
    assert results(bench.test("--prove")) == {"fix": "proved"}


def test_only_a_test_that_passed_with_the_patch_is_proof(bench):
    tests = f"""{PASSES}import pytest\nfrom vllm.sub import one
def test_it():
    assert one.answer()
    pytest.skip()
"""
    assert results(bench.add("fix", tests).apply().test("--prove", expect=1)) == {"fix": "not proved"}


@pytest.mark.parametrize("tests", [None, NEEDS_A_GPU], ids=["no tests", "skipped"])
def test_patch_whose_tests_did_not_run_is_not_proved(bench, tests):
    run = bench.add("fix", tests).apply().test("--prove", "--allow-empty", expect=1)
    assert "fix is not proved: no test of it ran" in errors(run)


def test_subprocess_sees_the_copy_and_not_the_patched_bytecode(bench):
    tests = """
        import subprocess, sys
        def test_worker():
            code = "from vllm.sub import one; print(one.answer())"
            assert int(subprocess.check_output([sys.executable, "-c", code], cwd="/")) == 42
    """
    bench.add("fix", tests).apply()
    compileall.compile_dir(bench.root, quiet=1, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH)
    [patch] = bench.test("--prove").json["tests"]
    assert patch["proof"]["reason"].endswith("assert 0 == 42")


def test_patch_for_another_package(bench):
    tiny_install(bench.root, {"aiter/ops.py": BUGGY}, "1.0", "aiter")
    tests = "from aiter import ops\ndef test_it(): assert ops.answer() == 42"
    bench.add("fix", tests, file="aiter/ops.py", package="aiter").apply()
    assert results(bench.test("--prove")) == {"fix": "proved"}


def test_copy_holds_only_the_changed_files(tmp_path):
    root = tiny_install(tmp_path / "site", {f"vllm/{name}.py": name for name in ("a/x", "a/y", "a/z", "b/x")})
    copy = tmp_path / "copy"
    lay_over(root, {"vllm/a/x.py": b"new", "vllm/a/z.py": None}, copy)
    assert [path for path in copy.glob("**/*.py") if not path.is_symlink()] == [copy / "vllm/a/x.py"]
    assert (copy / "vllm/b").is_symlink()
    assert {path.name: path.read_text() for path in (copy / "vllm/a").glob("*.py")} == {
        "x.py": "new",
        "y.py": "a/y",
    }
    assert (root / "vllm/a/x.py").read_text() == "a/x"
