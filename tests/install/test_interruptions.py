"""Promise 1: stop `apply` and `revert` at each of their steps, in each way that they can be stopped."""

import errno
from itertools import count
from typing import NamedTuple

import pytest

from tests.install.bench import CREATE, DELETE, FIX_B, FIX_F, FIX_G, FIX_K, RENAME, Bench, replace, unlisted
from tests.install.forked import KILLED, fail_at, kill_at, press_ctrl_c_after
from tests.support.cli import write_files
from tests.support.tiny import tiny_install

BYTECODE = "vllm/__pycache__/a.cpython-312.pyc"


@pytest.fixture
def bench(scratch):
    return Bench(scratch)


class Story(NamedTuple):
    first: list[str] | None  # The options of an earlier `apply`.
    command: list[str]
    checkout: bool = False


STORIES = {
    "apply": Story(None, ["apply", "--only", "edits", "--only", "files"]),
    "revert": Story(["--only", "edits", "--only", "files"], ["revert"]),
    "one set to another": Story(
        ["--only", "files", "--only", "other"],
        ["apply", "--only", "edits", "--skip", "files", "--skip", "other"],
    ),
    "apply to two packages": Story(None, ["apply", "--only", "other"]),
    "revert two packages": Story(["--only", "other"], ["revert", "--only", "other"]),
    "revert one of two": Story(["--only", "edits", "--only", "same-file"], ["revert", "--only", "edits"]),
    "checkout: apply more": Story(["--only", "same-file"], ["apply", "--only", "edits"], checkout=True),
    "checkout: revert": Story(["--only", "edits"], ["revert"], checkout=True),
}


class Scene:
    """The tree as installed, before the story's command, and after it."""

    def __init__(self, bench, story):
        self.bench, self.story = bench, story
        if story.checkout:
            bench.as_checkout()
        bench.add_other()
        bench.patch("edits", FIX_F, FIX_B)
        bench.patch("same-file", FIX_G)
        bench.patch("files", CREATE, DELETE, RENAME)
        bench.patch("other", FIX_K, package="other")
        (bench.root / "vllm/old.py").chmod(0o755)
        (bench.root / BYTECODE).parent.mkdir()
        self.stock = bench.contents()
        if story.first is not None:
            bench.run("apply", *story.first)
        write_files(bench.root, {BYTECODE: "compiled from a.py as it is now"})
        self.before = bench.contents()
        self.run()
        self.after = bench.contents()

    def run(self, **keys):
        command = self.story.command
        return (self.bench.run if command[0] == "apply" else self.bench.bare)(*command, **keys)

    def stopped(self, fault, stride=1):
        """The result of each run that `fault(step)` got to."""
        for step in count(0, stride):
            self.bench.reset_to(self.before)
            result = self.run(fault=fault(step), expect=None)
            if result.returncode == 0 and "fault injected" not in result.stderr:
                assert step > 10
                return
            yield result

    def check_recovery(self, left):
        bench = self.bench
        now, before, after = (sources(each) for each in (left, self.before, self.after))
        for path in {*now, *before, *after}:
            assert now.get(path) in (before.get(path), after.get(path)), f"{path} is torn"
        is_whole = now == before or (now == after and (BYTECODE in left) == (BYTECODE in self.after))
        if not is_whole:
            assert "applied" not in bench.gate(expect=1).states.values()
            assert "applied" not in bench.bare("status", expect=1).states.values()
        if not self.story.checkout:
            # RECORD cannot list its own next form before it is first rewritten.
            assert all(path.endswith(".dist-info/.patchkit-tmp") for path in unlisted(bench.root))

        self.run()
        assert bench.contents() == self.after
        if self.story.command != ["revert"]:
            bench.reset_to(left)
            bench.bare("revert")
            assert without_bytecode(bench.contents()) == self.stock


def sources(tree):
    return {path: entry for path, entry in tree.items() if path.endswith(".py")}


def without_bytecode(tree):
    return {path: entry for path, entry in tree.items() if path != BYTECODE}


def check_each_distinct_state(scene, results, status):
    seen = []
    for result in results:
        assert result.returncode in status, result.output
        left = scene.bench.contents()
        # What a temporary file holds makes no difference.
        if (state := {p: ".patchkit-tmp" in p or entry for p, entry in left.items()}) not in seen:
            seen.append(state)
            scene.check_recovery(left)
    assert len(seen) > 5


@pytest.mark.parametrize("story", STORIES)
def test_a_kill_at_any_step_is_put_right_by_the_next_run(bench, story):
    scene = Scene(bench, STORIES[story])
    check_each_distinct_state(scene, scene.stopped(kill_at), [KILLED])


@pytest.mark.parametrize(
    ("story", "code", "advice"),
    [
        ("one set to another", errno.ENOSPC, "Free some space"),
        ("revert", errno.EACCES, "the user who owns the install"),
        ("apply to two packages", errno.EIO, "run the command again"),
    ],
)
def test_an_error_at_any_step_changes_nothing(bench, story, code, advice):
    scene = Scene(bench, STORIES[story])
    for result in scene.stopped(lambda step: fail_at(step, code)):
        assert result.returncode == 2
        assert "Nothing was changed" in result.stderr and advice in result.stderr
        assert f"cannot write {bench.root}/" in result.stderr
        assert bench.contents() == scene.before


def test_a_fault_that_also_stops_the_undoing_is_put_right_later(bench):
    scene = Scene(bench, STORIES["one set to another"])

    def honest(results):
        for result in results:
            tree = {path: each for path, each in bench.contents().items() if ".patchkit-tmp" not in path}
            assert ("Nothing was changed" in result.stderr) == (tree == scene.before)
            yield result

    results = scene.stopped(lambda step: fail_at(step, errno.EROFS, lasting=True), stride=4)
    check_each_distinct_state(scene, honest(results), [2])


@pytest.mark.parametrize("story", ["apply", "revert"])
def test_ctrl_c_at_any_step_changes_nothing(bench, story):
    scene = Scene(bench, STORIES[story])
    for result in scene.stopped(press_ctrl_c_after):
        assert result.returncode == 130
        assert bench.contents() == scene.before


def test_a_kill_leaves_no_litter_if_the_next_run_goes_back(bench):
    scene = Scene(bench, STORIES["checkout: apply more"])
    for _ in scene.stopped(kill_at):
        bench.run("apply", "--only", "same-file", "--skip", "edits")
        assert without_bytecode(bench.contents()) == without_bytecode(scene.before)


def test_one_kill_after_another(bench):
    scene = Scene(bench, STORIES["one set to another"])
    bench.reset_to(scene.before)
    for step in count(3, 2):
        bench.bare("revert", fault=kill_at(step // 2), expect=None)
        if scene.run(fault=kill_at(step), expect=None).returncode == 0:
            break
    assert bench.contents() == scene.after


def test_a_kill_does_not_revive_the_receipt_of_an_overwritten_install(bench):
    bench.patch("fix", FIX_B)
    bench.run("apply")
    rebuilt = {"vllm/sub/b.py": "B = 2\nREBUILT = True\n"}
    tiny_install(bench.root, rebuilt)
    overwritten = bench.contents()
    for step in count():
        bench.reset_to(overwritten)
        status = bench.run("apply", fault=kill_at(step), expect=None).returncode
        bench.bare("revert", "--force")
        assert bench.text("vllm/sub/b.py") == rebuilt["vllm/sub/b.py"]
        if status == 0:
            break


def test_an_edit_made_after_a_kill_is_protected(bench):
    bench.patch("first", FIX_B)
    bench.run("apply")
    bench.patch("second", replace("vllm/old.py", "OLD = 3", "OLD = 30"))
    applied = bench.contents()
    for step in count():
        bench.reset_to(applied)
        bench.run("apply", "--skip", "first", fault=kill_at(step), expect=KILLED)
        if "30" in bench.text("vllm/old.py"):
            break
    bench.write("vllm/sub/b.py", "B = 'mine'\n")
    for command in (["apply", "--skip", "first"], ["revert"], ["status"]):
        assert "modified" in bench.refuses(*command).states.values()
