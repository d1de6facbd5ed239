"""Versions as real images report them."""

import pytest

from tests.install.bench import FIX_F, FIX_K, Bench, replace

RANGES = {"before": ">=0.29,<0.30", "at": ">=0.30,<0.31", "after": ">=0.31", "any": ""}
READY, OLD, NEW = "ready", "not-applicable", "unverified"


def states(tmp_path, version, patches, *options):
    bench = Bench(tmp_path, version)
    bench.write("vllm/many.py", "".join(f"X{n} = 0\n" for n in range(len(patches))))
    for n, (name, keys) in enumerate(patches.items()):
        bench.patch(name, replace("vllm/many.py", f"X{n} = 0", f"X{n} = 1"), **keys)
    found = bench.run("verify", *options, expect=None)
    assert found.json["targets"][0]["version"] == version
    return [found.states[name] for name in patches]


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("0.30.0", [NEW, READY, OLD]),
        ("0.30.0+cu129", [NEW, READY, OLD]),
        ("0.30.0+rocm723", [NEW, READY, OLD]),
        ("0.30.0.post1", [NEW, READY, OLD]),
        ("0.30.0rc1", [READY, READY, OLD]),
        ("0.30.0rc2.dev14+gabcdef123", [READY, READY, OLD]),
        ("0.30.1.dev1+gabcdef123", [NEW, READY, OLD]),
        ("0.31.0.dev7", [NEW, READY, READY]),
        ("1.0.0rc1", [NEW, NEW, READY]),
        ("0.19.0+6bc3197f.nv26.04.48680843", [OLD, OLD, OLD]),
        ("0.23.1.dev1+rocm7.14.0.g9ddef7117.d20260715", [OLD, OLD, OLD]),
    ],
)
def test_where_a_version_lies(tmp_path, version, expected):
    patches = {name: {"versions": versions} for name, versions in RANGES.items()}
    assert states(tmp_path, version, patches) == [*expected, READY]


@pytest.mark.parametrize(
    ("version", "versions", "expected"),
    [
        ("0.19.0+6bc3197f.nv26.04.48680843", "==0.19.0", READY),
        ("0.23.1.dev1+rocm7.14.0.g9ddef7117.d20260715", "==0.23.0", READY),
        ("0.23.1.dev1+rocm7.14.0.g9ddef7117.d20260715", "==0.23.1", READY),
        ("0.30.0rc1", "==0.30.0rc1", READY),
        ("0.30.0rc1", "==0.29.2", READY),
        ("0.30.0+cu129", "==0.30.0+cu129", READY),
        ("0.30.0+rocm723", "==0.30.0+cu129", READY),
        ("0.30.1", "==0.30.0", NEW),
        ("0.30.1", "==0.30.*", READY),
        ("0.31.0", "~=0.30.0", NEW),
        ("0.29.0", "~=0.30.0", OLD),
    ],
)
def test_forms_of_range(tmp_path, version, versions, expected):
    assert states(tmp_path, version, {"p": {"versions": versions}}) == [expected]


@pytest.mark.parametrize(
    ("version", "expected"),
    [("0.30.0rc1", READY), ("0.30.0.dev9", READY), ("0.30.0+cu129", "upstream"), ("0.30.1.dev1", "upstream")],
)
def test_fixed_in_counts_from_the_final_release(tmp_path, version, expected):
    assert states(tmp_path, version, {"p": {"versions": "<0.30", "fixed_in": "0.30.0"}}) == [expected]


@pytest.mark.parametrize("version", ["0.1.dev8666+g0e3bb543f", "0.0.0", "dev"])
def test_a_meaningless_version_must_be_replaced(tmp_path, version):
    bench = Bench(tmp_path, version)
    bench.patch("p", FIX_F, versions=">=0.28")
    for options in ([], ["--allow-unverified", "all", "--allow-empty", "--force"]):
        assert "--assume-version" in bench.refuses("apply", *options).stdout
    bench.refuses("apply", "--assume-version", "newest", expect=2)
    assert bench.run("apply", "--assume-version", "0.29.0").states == {"p": "applied"}


def test_an_assumed_version_ends_with_an_upgrade(bench):
    bench.as_checkout()
    bench.patch("p", FIX_F, versions="==0.28.0")
    bench.run("apply", "--assume-version", "0.28.0")
    bench.run("verify")
    bench.write("vllm/_version.py", "__version__ = version = '0.30.0'\n")
    assert bench.gate(expect=1).states == {"p": "unverified"}


def test_another_package_is_judged_by_its_own_version(bench):
    bench.add_other("3.5.0+gitabc")
    bench.patch("now", FIX_K, package="other", versions=">=3.5,<3.6")
    bench.patch("later", FIX_K, package="other", versions=">=4")
    assert bench.run("apply", "--assume-version", "4.0").states == {"now": "applied", "later": OLD}
