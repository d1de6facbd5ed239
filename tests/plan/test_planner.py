"""How patches are judged alone and together, and what is said of those that fail."""

import pytest

from patchkit.plan import planner
from patchkit.plan.rules import Rules
from patchkit.registry.load import load_registry
from patchkit.source.wheel import LocalWheel
from tests.support.cli import patchkit, write_files, write_patch
from tests.support.tiny import tiny_install, tiny_wheel

A = "vllm/a.py"
CODE = """\
class Engine:
    def step(self, batch):
        size = self.measure(batch, padded=True)
        if size:
            self.run(batch)
        return size

    def drain(self, batch):
        self.run(batch)
"""


@pytest.fixture
def verify(tmp_path):
    def run(patches, files=None, *, expect=1, edited=None):
        site = tiny_install(tmp_path / "site", files or {A: CODE})
        write_files(site, edited or {})
        for patch_id, edits in patches.items():
            write_patch(tmp_path / "patches", patch_id, *({"file": A, **edit} for edit in edits))
        return patchkit("verify", "--root", site, "--patches", tmp_path / "patches", "--json", expect=expect)

    return run


MEASURE = {
    "in": "Engine.step",
    "find": "self.measure(batch, padded=True)",
    "replace": "self.measure(batch, 0)",
}
RUN = {"in": "Engine.step", "find": "self.run(batch)", "replace": "self.run(batch, size)"}


@pytest.mark.parametrize(
    ("second", "state"),
    [
        ({"find": "if size:\n    $$$B", "replace": "if size > 1:\n    $$$B"}, "ready"),
        (RUN, "ready"),
        (RUN | {"replace": "self.run(None)"}, "conflict"),
        ({"find": "if size:\n    $$$B", "replace": ""}, "conflict"),
        (RUN | {"find": "self.run($$$A)", "replace": "self.skip(1)"}, "conflict"),
        ({"find": "self.run(batch, size)", "insert-after": "size = 0"}, "drifted"),
    ],
)
def test_one_patch_never_undoes_or_leans_on_another(verify, second, state):
    assert verify({"a": [RUN], "b": [second]}, expect=state != "ready").states == {"a": "ready", "b": state}


def test_a_fault_in_the_result_is_pinned_on_its_patch(verify):
    twice = MEASURE | {"find": "self.measure($$$A)", "replace": "self.measure($$$A, padded=False)"}
    verdicts = verify({"a": [RUN], "b": [twice]}).verdicts
    assert (verdicts["a"]["state"], verdicts["b"]["state"]) == ("ready", "unresolved")
    assert "would not compile" in verdicts["b"]["reason"]


def test_a_fallback_is_for_a_missing_anchor_and_never_for_an_ambiguous_one(verify):
    fallback = {"fallback": [{"find": "return size", "insert-before": True}]}
    gone = {"find": "self.absent()", "insert-after": "size += 1"} | fallback
    assert verify({"gone": [gone], "twice": [gone | {"find": "self.run(batch)"}]}).states == {
        "gone": "ready",
        "twice": "ambiguous",
    }


def test_an_edit_that_is_already_there_is_reported(verify):
    there = MEASURE | {"find": "self.measure(batch)", "replace": MEASURE["find"]}
    verdicts = verify({"whole": [there], "some": [there, RUN]}, expect=0).verdicts
    assert verdicts["whole"]["state"] == "upstream"
    assert verdicts["some"]["reason"].startswith("edit 1 is left out")


def test_only_comments_can_be_optional_and_their_loss_is_reported(verify):
    comment = {"find-text": "# gone", "replace": "# new", "optional": True}
    verdicts = verify({"fix": [RUN, comment], "words": [comment]}).verdicts
    assert (verdicts["fix"]["state"], verdicts["words"]["state"]) == ("ready", "drifted")
    assert "edit 2 is left out" in verdicts["fix"]["reason"]


@pytest.mark.parametrize(
    ("files", "lines"),
    [
        (
            {A: CODE.replace("padded=True", "padded=False")},
            ["nearest code is at vllm/a.py:3", "+self.measure(batch, padded=False)"],
        ),
        ({A: CODE.replace("def step", "def advance")}, ['vllm/a.py:3, in = "Engine.advance"']),
        ({A: "", "vllm/b.py": CODE}, ['moved to vllm/b.py:2, in = "Engine.step", where the anchor matches']),
        (
            {"vllm/core/a.py": CODE.replace("True", "False")},
            ["moved to vllm/core/a.py:2", "+self.measure(batch, padded=False)"],
        ),
    ],
)
def test_drift_is_diagnosed(verify, files, lines):
    verdict = verify({"p": [MEASURE]}, files).verdicts["p"]
    assert verdict["state"] == "drifted"
    assert all(line in "\n".join(verdict["details"]) for line in lines)
    assert "RECORD" not in "".join(verdict["details"])


def test_a_file_that_something_else_patched_is_pointed_out(verify):
    verdict = verify({"p": [MEASURE]}, edited={A: CODE.replace("True", "False")}).verdicts["p"]
    assert "differs from its RECORD hash" in verdict["details"][-1]


def test_each_ambiguous_match_comes_with_its_scope(verify):
    assert verify({"p": [RUN | {"in": "Engine"}]}).verdicts["p"]["details"] == [
        'vllm/a.py:5: in = "Engine.step" singles it out',
        'vllm/a.py:9: in = "Engine.drain" singles it out',
    ]


def test_every_failing_edit_is_listed(verify):
    verdict = verify({"p": [MEASURE | {"find": "absent()"}, RUN, RUN | {"file": "vllm/gone.py"}]}).verdicts[
        "p"
    ]
    assert verdict["reason"].startswith("edit 1")
    assert "edit 3 (vllm/gone.py, in Engine.step): the file is gone" in verdict["details"]


def test_syntax_that_this_python_cannot_read_is_said_plainly(verify):
    files = {A: CODE + "future syntax!\n"}
    for verdict in verify(
        {"code": [RUN], "text": [{"find-text": "padded", "replace": "full"}]}, files
    ).verdicts.values():
        assert verdict["state"] == "unresolved"
        assert "cannot read" in verdict["reason"]
        assert "run patchkit on" in verdict["reason"]


def test_the_matrix_ends_with_what_to_do(tmp_path):
    fixed = CODE.replace(MEASURE["find"], MEASURE["replace"])
    codes = {
        "0.28.0": CODE,
        "0.29.0": CODE,
        "0.30.0": fixed,
        "0.31.0": fixed.replace("self.run(batch)", "self.go()"),
    }
    wheels = [word for v, code in codes.items() for word in ("--vllm", tiny_wheel(tmp_path, {A: code}, v))]
    registry = write_patch(tmp_path / "patches", "dropped", MEASURE | {"file": A}, versions=">=0.28,<0.30")
    write_patch(registry, "broken", RUN | {"file": A}, versions=">=0.28,<0.29")
    write_patch(
        registry, "other", {"file": "triton/t.py", "find": "t = 1", "replace": "t = 2"}, package="triton"
    )

    def rows(output):
        return [" ".join(line.split()) for line in output.splitlines()]

    plain = patchkit("verify", *wheels, "--patches", registry, expect=1).stdout
    assert {"broken ready unverified unverified drifted", "dropped ready ready upstream upstream"} < set(
        rows(plain)
    )
    assert "other unchecked unchecked unchecked unchecked" in rows(plain)
    advice = plain.partition("What to do:")[2]
    assert all(
        words in advice
        for words in ("also holds up to 0.30.0", "first breaks on 0.31.0", "dropped from 0.30.0")
    )

    triton = ("--package", tiny_wheel(tmp_path, {"triton/t.py": "t = 1\n"}, "3.6.0", "triton"))
    markdown = patchkit("verify", *wheels, *triton, "--patches", registry, "--markdown", expect=1).stdout
    assert "| broken | ready | **unverified** | **unverified** | **drifted** |" in markdown
    assert "| other | ready | ready | ready | ready |" in markdown


def test_freeing_trees_on_the_way_changes_nothing(tmp_path, monkeypatch):
    registry = write_patch(tmp_path / "patches", "a", RUN | {"file": A})
    write_patch(registry, "b", MEASURE | {"file": A})
    write_patch(registry, "c", {"file": A, "find": "return size", "replace": "return undefined"})
    patches = list(load_registry([str(registry)]).patches.values())
    sources = {"vllm": LocalWheel(tiny_wheel(tmp_path, {A: CODE}))}
    plans = [planner.make_plan(some, sources, Rules()) for some in (patches, patches[:2])]
    monkeypatch.setattr(planner, "_MOST_PARSED", 0)
    assert plans == [planner.make_plan(some, sources, Rules()) for some in (patches, patches[:2])]
    assert [verdict.state.value for verdict in plans[0].verdicts] == ["ready", "ready", "unresolved"]
