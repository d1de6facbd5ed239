"""The main job, on real releases, in a real process."""

import hashlib
import shutil
import subprocess

import pytest

from tests.install.bench import check_record, identities
from tests.install.environments import Environment
from tests.support.cli import patchkit, write_patch
from tests.support.releases import copy_of, slim_wheel, tree

GDN, GUARD, UBATCH = ALL = ("gdn-short-prefill", "hybrid-prefill-graph-guard", "ubatch-keep-prefill-flags")
ONLY = ("--only", GDN)
GDN_FILE = "vllm/v1/attention/backends/gdn_attn.py"


def run(command, root, *options, **keys):
    return patchkit(command, "--root", root, "--json", *options, **keys)


def fingerprint(root):
    return {
        str(path.relative_to(root)): (
            path.is_file() and hashlib.md5(path.read_bytes()).digest(),
            path.stat().st_mode,
        )
        for path in root.rglob("*")
        if "__pycache__" not in path.parts
    }


@pytest.fixture
def copy(scratch):
    return lambda version, name="site": copy_of(version, scratch / name)


@pytest.mark.parametrize("version", ["0.28.0", "0.29.0", "0.30.0"])
def test_the_fix_goes_in_and_comes_out(copy, version):
    root, twin = copy(version), copy(version, "twin")
    stock = fingerprint(root)
    verified = run("verify", root, *ONLY)
    assert verified.states == dict.fromkeys(ALL, "ready")
    assert [(t["version"], t["platform"]) for t in verified.json["targets"]] == [(version, "cuda")]
    run("verify", root, "--applied", expect=1)
    diff = patchkit("diff", "--root", root, *ONLY).stdout

    assert run("apply", root, *ONLY).states == dict.fromkeys(ALL, "applied")
    assert "treat_short_extends_as_decodes=False" in (root / GDN_FILE).read_text()
    assert (
        run("verify", root, "--applied").states == run("status", root).states == dict.fromkeys(ALL, "applied")
    )
    check_record(root)
    applied = identities(root)
    assert run("apply", root, *ONLY).states == dict.fromkeys(ALL, "applied")
    assert identities(root) == applied

    git = ["git", "--git-dir=/nonexistent", "apply"]
    subprocess.run(git, input=diff, text=True, cwd=twin, check=True)
    changed = {file for verdict in verified.verdicts.values() for file in verdict["files"]}
    assert GDN_FILE in changed and all((twin / f).read_bytes() == (root / f).read_bytes() for f in changed)
    for file in changed:
        shutil.copy(tree(version) / file, twin / file)
    run("apply", twin, *ONLY, env={"PYTHONHASHSEED": "7"})
    assert fingerprint(twin) == fingerprint(root)

    run("revert", root)
    assert fingerprint(root) == stock


@pytest.mark.parametrize(("version", "helpers"), [("0.31.0", "applied"), ("0.36.0", "upstream")])
def test_a_release_that_has_the_fix(copy, version, helpers):
    root = copy(version)
    states = {GDN: "upstream", GUARD: helpers, UBATCH: helpers}
    assert run("verify", root, *ONLY).states[GDN] == "upstream"
    assert run("apply", root, *ONLY).states == run("verify", root, "--applied").states == states
    assert (root / GDN_FILE).read_bytes() == (tree(version) / GDN_FILE).read_bytes()
    # A release candidate is judged by its code, not by `fixed-in`.
    if version == "0.31.0":
        candidate = run("verify", root, *ONLY, "--assume-version", "0.31.0rc1").verdicts[GDN]
        assert candidate["state"] == "upstream" and "fixed-if" in candidate["reason"]


def test_a_release_that_is_too_old(copy, tmp_path):
    root = copy("0.18.1")
    before = identities(root)
    result = run("apply", root, *ONLY, expect=1)
    assert result.states == dict.fromkeys(ALL, "not-applicable") and "--allow-empty" in result.stdout

    # Its anchor matches, but the function has no such parameter yet.
    one_liner = {
        "file": GDN_FILE,
        "in": "GDNAttentionMetadataBuilder.build",
        "find": "split_decodes_and_prefills(m, decode_threshold=1)",
        "replace": "split_decodes_and_prefills(m, decode_threshold=1, treat_short_extends_as_decodes=False)",
    }
    patches = write_patch(tmp_path / "patches", "one-liner", one_liner)
    for command in ("verify", "apply"):
        verdict = run(command, root, "--patches", patches, expect=1).verdicts["one-liner"]
        assert verdict["state"] == "unresolved" and "treat_short_extends_as_decodes" in verdict["reason"]
    assert identities(root) == before


@pytest.mark.parametrize("installer", ["pip", "uv-hardlink"])
def test_a_real_installer_still_owns_real_vllm(scratch, installer):
    env = Environment(scratch / "env", installer)
    env.install("--no-compile", slim_wheel("0.29.0"))
    target = ("--python", env.python, "--json")
    assert patchkit("apply", *target, *ONLY).states == dict.fromkeys(ALL, "applied")
    patchkit("verify", "--applied", *target)
    check_record(env.site)
    cached = [file.read_bytes() for file in env.cache.glob(f"archive-*/*/{GDN_FILE}")]
    assert cached == ([] if installer == "pip" else [(tree("0.29.0") / GDN_FILE).read_bytes()])
    env.uninstall("vllm")
    assert list(env.site.iterdir()) == []
