"""Each way in which a run could test less than it seems to."""

import shutil

import pytest

from tests.support.cli import write_files
from tests.testing.bench import NEEDS_A_GPU, PASSES, SEES_THE_BUG, errors, notes, results


def test_failing_test(bench):
    run = bench.add("fix", SEES_THE_BUG + PASSES, replace="41").apply().test(expect=1)
    assert results(run) == {"fix": "failed"}
    assert errors(run) == "fix/test_it.py::test_answer: assert 41 == 42"


def test_nothing_is_applied(bench):
    bench.add("fix", PASSES)
    assert "no selected patch is applied" in errors(bench.test(expect=1))
    assert "no selected patch is applied" in notes(bench.test("--allow-empty"))
    assert "it is not applied" in errors(bench.test("--only", "fix", "--allow-empty", expect=1))


def test_everything_is_upstream(bench):
    bench.add("fix", PASSES, fixed_in="0.29.0").apply()
    assert "no selected patch is applied" in errors(bench.test(expect=1))
    assert "it is upstream" in errors(bench.test("--only", "fix", expect=1))
    assert "no selected patch is applied" in notes(bench.apply("--allow-empty").test())


@pytest.mark.parametrize(
    ("tests", "arguments", "message"),
    [
        (None, [], "the applied patches have none"),
        (NEEDS_A_GPU, [], "every one was skipped"),
        ("import pytest\npytest.importorskip('absent')", [], "every one was skipped"),
        ("import pytest\n@pytest.mark.xfail\ndef test_it(): assert False", [], "every one was skipped"),
        (PASSES, ["--", "-k", "nothing"], "select none"),
    ],
)
def test_no_test_ran(bench, tests, arguments, message):
    assert message in errors(bench.add("fix", tests).apply().test(*arguments, expect=1))


def test_patch_without_tests_is_named(bench):
    run = bench.add("fix", PASSES).add("bare", file="vllm/two.py").apply().test()
    assert results(run) == {"bare": "no tests", "fix": "passed"}
    assert "bare has no test_*.py" in notes(run)


def test_test_file_without_a_test(bench):
    bench.add("fix", PASSES).add("typo", "def tset_it(): pass", file="vllm/two.py").apply()
    assert "typo: pytest found no test" in errors(bench.test(expect=1))


def test_require_gpu_fails_every_skip(bench):
    bench.add("fix", NEEDS_A_GPU + PASSES)
    bench.add("other", "import pytest\npytest.importorskip('absent')", file="vllm/two.py").apply()
    run = bench.test("--require-gpu", "--allow-empty", expect=1)
    assert results(run) == {"fix": "failed", "other": "failed"}
    assert "--require-gpu forbids: needs a GPU" in errors(run)


def test_applied_patch_that_is_in_no_given_registry(bench):
    bench.add("fix", PASSES).add("lost", PASSES, file="vllm/two.py").apply()
    shutil.rmtree(bench.registry / "lost")
    run = bench.test(expect=1)
    assert results(run) == {"fix": "passed", "lost": "not tested"}
    assert "lost: it is applied, but in no given registry" in errors(run)
    assert results(bench.test("--skip", "lost")) == {"fix": "passed"}


def test_patch_that_was_revised_after_it_was_applied(bench):
    bench.add("fix", PASSES).apply().add("fix", replace="43")
    assert "what is applied differs" in errors(bench.test(expect=1))


def test_file_that_was_edited_after_it_was_patched(bench):
    write_files(bench.add("fix", PASSES).apply().root, {"vllm/sub/one.py": "# by hand\n"})
    assert "it is modified" in errors(bench.test(expect=1))


def test_import_error_does_not_hide_the_other_patches(bench):
    bench.add("bad", "import absent", file="vllm/two.py").add("fix", PASSES).apply()
    run = bench.test("--", "--no-summary", expect=1)
    assert results(run) == {"bad": "failed", "fix": "passed"}
    assert "No module named 'absent'" in errors(run)


def test_teardown_error_fails_a_test_that_passed(bench):
    tests = "import pytest\n@pytest.fixture\ndef leak():\n    yield\n    1 / 0\ndef test_it(leak): pass"
    assert "ZeroDivisionError" in errors(bench.add("fix", tests).apply().test(expect=1))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def test_it(): os.kill(os.getpid(), 9)", "test_it: pytest was killed by signal 9"),
        ("def test_it(): os._exit(0)", "test_it: pytest exited with 0 before it had finished"),
        ("os._exit(0)", "pytest exited with 0 before it had finished"),
        ("def test_it(): pytest.exit('enough', 0)", "pytest ended before"),
        ("atexit.register(os._exit, 7)", "pytest exited with 7"),
    ],
)
def test_crashed_pytest(bench, code, message):
    bench.add("fix", f"import atexit, os, pytest\n{PASSES}{code}").add("later", PASSES, file="vllm/two.py")
    run = bench.apply().test("--allow-empty", "--junit", bench.folder / "out.xml", expect=1)
    assert message in errors(run)
    assert "<error" in (bench.folder / "out.xml").read_text()


def test_tests_that_were_only_collected(bench):
    run = bench.add("fix", PASSES).apply().test("--", "--collect-only", expect=1)
    assert results(run) == {"fix": "not tested"}
