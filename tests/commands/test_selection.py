"""Registries, --only, --skip, --exact, the other options of `apply`, `revert`, and the gate."""

import shutil

import pytest

from tests.install.bench import FILES, FIX_B, FIX_F, FIX_G, FIX_K, replace
from tests.install.forked import forked
from tests.support.cli import write_patch
from tests.support.tiny import tiny_install

GDN = "gdn-short-prefill"


@pytest.fixture
def three(bench):
    bench.patch("base", FIX_F)
    bench.patch("top", FIX_G, requires=["base"])
    bench.patch("lone", FIX_B)
    return bench


def applied(bench):
    return {each for each, state in bench.bare("status").states.items() if state == "applied"}


def test_only_brings_what_it_requires_and_keeps_what_is_there(three):
    three.run("apply", "--only", "top")
    assert applied(three) == {"base", "top"}
    three.run("apply", "--only", "lone")
    assert applied(three) == {"base", "top", "lone"}


def test_skip_takes_a_patch_out(three):
    three.run("apply")
    assert "lone would be taken out" in three.refuses("apply", "--skip", "lone", "--dry-run", expect=0).stdout
    assert "lone was taken out" in three.run("apply", "--skip", "lone").json["notes"]
    assert applied(three) == {"base", "top"} and three.text("vllm/sub/b.py") == FILES["vllm/sub/b.py"]
    assert three.refuses("apply", "--skip", "base").states["top"] == "conflict"
    assert three.refuses("apply", "--only", "lone", "--skip", "base").states["top"] == "conflict"


def test_unknown_ids_are_all_named(three):
    errors = three.refuses("apply", "--only", "lonr", "--only", "x", "--skip", "y", expect=2).json["errors"]
    assert len(errors) == 3 and "Did you mean `lone`" in errors[0]
    assert "both" in three.refuses("verify", "--only", "top", "--skip", "top", expect=2).stderr
    three.refuses("apply", "--allow-unverified", "x", expect=2)
    three.run("apply")
    three.refuses("revert", "--only", "x", expect=2)
    three.bare("verify", "--applied", "--allow-unverified", "x", expect=2)


def test_bad_requirements(bench):
    bench.patch("a", FIX_F, requires=["b"])
    assert "`b`, which is not loaded" in bench.refuses("apply", expect=2).stderr
    bench.patch("b", FIX_G, requires=["a"])
    assert "cycle" in bench.refuses("apply", expect=2).stderr


def test_a_patch_from_no_given_registry_stays_unless_exact(three):
    three.run("apply")
    shutil.rmtree(three.registry / "lone")
    for command in ("apply", "verify"):
        result = three.run(command)
        assert result.states["lone"] == "applied" and "so kept: lone" in result.stdout
    assert "lone" in three.refuses("verify", "--exact").json["errors"][0]
    three.run("apply", "--exact")
    assert applied(three) == {"base", "top"}
    three.run("verify", "--exact", "--applied")


def test_exact_does_not_let_a_requirement_hold_on_to_a_foreign_patch(three):
    three.run("apply")
    shutil.rmtree(three.registry / "base")
    assert "so kept: base" in three.run("verify").stdout
    for command in ("apply", "verify"):
        assert "`base`, which is not loaded" in three.refuses(command, "--exact", expect=2).stderr


def test_an_unselected_patch_stays_in_its_recorded_form(three):
    three.run("apply")
    three.patch("lone", replace("vllm/sub/b.py", "B = 2", "B = 3"))
    three.run("apply", "--only", "top")
    assert three.text("vllm/sub/b.py") == "B = 200\n"
    assert three.run("verify").states == {"base": "applied", "top": "applied", "lone": "ready"}


def test_the_later_registry_wins_visibly(bench, tmp_path):
    bench.patch("p", FIX_B)
    later = write_patch(tmp_path / "later", "p", replace("vllm/sub/b.py", "B = 2", "B = 3"))
    both = ("--patches", bench.registry, "--patches", later)
    for result in (bench.bare("apply", *both), bench.bare("list", *both), forked("show", "p", *both)):
        assert f"p from {later} overrides" in result.stdout
    assert bench.text("vllm/sub/b.py") == "B = 3\n"


def test_the_built_in_registry(bench):
    bench.patch("p", FIX_B)

    def listed(*options):
        result = bench.bare("list", *options).json
        return {GDN, "p"} & {each["id"] for each in result["patches"]}, "left out" in str(result["notes"])

    assert listed() == ({GDN}, False)
    assert listed("--patches", bench.registry) == ({"p"}, True)
    assert listed("--patches", "builtin", "--patches", bench.registry) == ({GDN, "p"}, False)


@pytest.mark.parametrize(("name", "status"), [("p", 0), ("all", 0), ("builtin", 1), ("q", 1)])
def test_allow_unverified(bench, name, status):
    bench.patch("p", FIX_F, versions="<0.29")
    bench.patch("q", FIX_B)
    assert (
        bench.run("apply", "--allow-unverified", name, expect=status).states["p"]
        == ("applied", "unverified")[status]
    )


def test_an_allowance_lasts_while_its_patch_merely_stays(bench):
    bench.patch("p", FIX_F, versions="<0.29")
    bench.patch("q", FIX_B)
    bench.run("apply", "--allow-unverified", "p")
    assert bench.run("apply", "--only", "q").states == bench.gate().states == {"p": "applied", "q": "applied"}
    assert bench.refuses("apply").states["p"] == "unverified"


def test_a_run_that_would_do_nothing_fails(bench):
    assert "--allow-empty" in bench.refuses("apply").stdout
    bench.patch("old", FIX_F, versions=">=0.30")
    for command in ("verify", "apply"):
        assert "no selected patch is meant for vLLM 0.29.0" in bench.refuses(command).stdout
    bench.patch("fine", FIX_B)
    bench.run("apply")
    bench.refuses("apply", "--only", "old")  # One that only stays does not count.
    bench.run("apply", "--only", "old", "--allow-empty")


def test_dry_run_writes_nothing_and_fails_as_apply_would(three):
    assert set(three.refuses("apply", "--dry-run", expect=0).states.values()) == {"ready"}
    three.patch("bad", replace("vllm/a.py", "gone()", "f()"))
    three.refuses("apply", "--dry-run")


def test_revert_needs_no_registry(three):
    stock = three.contents()
    assert three.refuses("revert", expect=0).states == three.refuses("status", expect=0).states == {}
    three.run("apply")
    shutil.rmtree(three.registry)
    assert "top requires base" in three.refuses("revert", "--only", "base").stderr
    assert three.bare("revert", "--only", "top").states == {
        "top": "ready",
        "base": "applied",
        "lone": "applied",
    }
    assert three.text("vllm/a.py") == FILES["vllm/a.py"].replace("return 1\n", "return 100\n")
    three.refuses("revert", "--only", "top", expect=0)
    three.bare("revert", "--only", "base", "--only", "lone")
    assert three.contents() == stock
    three.refuses("revert", "--only", "lone", expect=0)


def test_revert_says_when_a_package_is_out_of_reach(bench):
    bench.add_other()
    bench.patch("theirs", FIX_K, package="other")
    bench.run("apply")
    for folder in bench.root.glob("other*"):
        shutil.rmtree(folder)
    assert bench.gate(expect=1).states == {"theirs": "unchecked"}
    assert "not installed here" in bench.bare("revert").verdicts["theirs"]["reason"]


def test_the_gate(three):
    assert "no `apply` has run" in three.gate(expect=1).stdout
    three.refuses("verify", "--applied")
    three.run("apply", "--only", "top")
    assert three.gate().states == {"base": "applied", "top": "applied"}
    three.run("verify", "--applied", "--only", "top")
    assert three.refuses("verify", "--applied").states["lone"] == "ready"
    assert (
        "should not be: top" in three.refuses("verify", "--applied", "--skip", "top", "--skip", "lone").stdout
    )
    three.bare("revert", "--only", "top")
    assert three.gate(expect=1).states == {"base": "applied", "top": "ready"}
    three.run("apply", "--only", "base")
    assert three.gate().states == {"base": "applied"}
    three.bare("revert")
    three.gate(expect=1)


def test_the_gate_needs_none_of_the_options_of_apply(bench):
    shutil.rmtree(bench.root)
    tiny_install(bench.root, FILES, "0.1.dev8666+g0e3bb543f")
    bench.patch(
        "p", replace("vllm/a.py", "return 1", "return injected"), versions="<0.29", platforms=["rocm"]
    )
    options = ["--assume-version=0.29.0", "--platform=rocm", "--allow-unverified=all", "--skip-link-check"]
    for left_out in options:
        bench.refuses(
            "apply", *(each for each in options if each != left_out), expect=1 + ("platform" in left_out)
        )
    bench.run("apply", *options)
    shutil.rmtree(bench.registry)
    assert bench.gate().states == {"p": "applied"}


def test_the_gate_fails_on_a_patch_that_is_no_longer_wanted(bench):
    bench.patch("p", FIX_F)
    bench.run("apply")
    bench.patch("p", FIX_F, fixed_in="0.29.0")
    assert "should not be: p" in bench.refuses("verify", "--applied").stdout
    bench.run("apply")
    assert bench.text("vllm/a.py") == FILES["vllm/a.py"] and bench.gate().states == {"p": "upstream"}
