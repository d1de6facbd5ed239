"""Which vLLM gets patched, and on which platform it is taken to run."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.install.bench import FILES, FIX_F, FIX_K, Bench, check_record, identities, replace
from tests.install.environments import Environment
from tests.install.forked import forked
from tests.support.cli import REPOSITORY, patchkit, write_files, write_patch
from tests.support.tiny import tiny_install, tiny_wheel


@pytest.fixture
def env(tmp_path):
    env = Environment(tmp_path / "env")
    tiny_install(env.site, {**FILES, "vllm/__init__.py": "raise SystemExit('imported')\n"})
    return env


@pytest.fixture
def patches(tmp_path):
    return "--patches", write_patch(tmp_path / "patches", "p", FIX_F)


def found(result):
    return Path(result.json["targets"][0]["path"]).parent


def warnings(result):
    return [note for note in result.json["notes"] if "second vLLM" in note]


def test_the_default_is_the_first_that_has_vllm(env, tmp_path):
    on_path, empty = Environment(tmp_path / "on-path"), Environment(tmp_path / "empty")
    tiny_install(on_path.site, FILES)
    own = tiny_install(tmp_path / "own", FILES)

    def status(active, path, expect=0, **more):
        variables = {"VIRTUAL_ENV": str(active.folder), "PATH": str(path.python.parent), **more}
        return patchkit("status", "--json", env=variables, expect=expect)

    ours = status(env, on_path, PYTHONPATH=str(own))
    assert found(ours) == own and str(env.site) in warnings(ours)[0]
    assert found(status(env, on_path)) == env.site
    assert found(status(empty, on_path)) == on_path.site
    assert "--python EXE or --root DIR" in status(empty, empty, expect=2).stderr


def test_the_output_names_the_path_and_the_version(env, patches):
    title = forked("apply", "--python", env.python, *patches).stdout.splitlines()[0]
    assert title == f"vLLM 0.29.0 at {env.site}/vllm"


def test_a_shadowed_install_is_left_and_named(env, patches, tmp_path, monkeypatch):
    first = tiny_install(tmp_path / "first", FILES, "0.30.0")
    monkeypatch.setenv("PYTHONPATH", str(first))
    shadowed = identities(env.site)
    result = env.patchkit("apply", *patches)
    assert found(result) == first and result.json["targets"][0]["version"] == "0.30.0"
    assert f"{env.site} is shadowed" in warnings(result)[0] and identities(env.site) == shadowed
    assert warnings(env.patchkit("list"))
    assert str(first) in warnings(forked("verify", "--root", env.site, "--json", *patches))[0]


@pytest.mark.parametrize("installer", ["pip", "uv-hardlink"])
def test_dist_packages_against_site_packages(env, patches, tmp_path, installer):
    dist, env.installer = env.site.with_name("dist-packages"), installer
    env.install("--target", dist, tiny_wheel(tmp_path, FILES))
    shutil.move(env.site / "vllm", env.folder / "aside")
    write_files(env.site, {"debian.pth": f"{dist}\n"})
    assert found(env.patchkit("apply", *patches)) == dist
    assert env.evaluate("vllm.a", "m.f()") == "100"
    check_record(dist)
    shutil.move(env.folder / "aside", env.site / "vllm")
    assert str(dist) in warnings(forked("status", "--root", env.site, "--json"))[0]


@pytest.mark.parametrize("how", ["--python", "python -m"])
def test_the_current_folder_is_not_the_target(env, patches, tmp_path, how):
    clone = write_files(tmp_path / "clone", {"vllm/__init__.py": "", **FILES})
    options = ["--python", env.python] if how == "--python" else []
    variables = {"VIRTUAL_ENV": str(env.folder), "PYTHONPATH": str(REPOSITORY)}
    result = patchkit("apply", "--json", *patches, *options, cwd=clone, env=variables)
    assert found(result) == env.site and f"{clone} shadows this one" in warnings(result)[0]
    assert (clone / "vllm/a.py").read_text() == FILES["vllm/a.py"]


def test_a_checkout_does_not_borrow_the_version_of_another(tmp_path, monkeypatch):
    env = Environment(tmp_path / "env")
    env.install_editable(write_files(tmp_path / "one", {"vllm/__init__.py": ""}), "0.29.0")
    two = write_files(
        tmp_path / "two", {"vllm/__init__.py": "", "vllm/_version.py": "__version__ = '0.33.0'"}
    )
    monkeypatch.setenv("PYTHONPATH", str(two))
    assert env.patchkit("status").json["targets"][0]["version"] == "0.33.0"


def test_an_interpreter_that_talks(env):
    write_files(env.site, {"noise.pth": "import atexit; print('hello'); atexit.register(print, 'bye')\n"})
    assert found(env.patchkit("status")) == env.site


def test_a_checkout(bench):
    bench.as_checkout()
    stock = bench.contents()
    bench.patch("p", FIX_F, versions="==0.29.0")
    bench.run("apply")
    assert (bench.root / ".patchkit/receipt.json").is_file() and bench.gate().states == {"p": "applied"}
    bench.write("vllm/a.py", "FROM_ANOTHER_BRANCH = 1\n")
    assert f"delete {bench.state}" in bench.refuses("revert").stdout
    bench.bare("revert", "--force")
    assert bench.contents() == stock


def rename_distribution(root, old, new):
    [info] = root.glob(f"{old}-*.dist-info")
    (info / "RECORD").write_text((info / "RECORD").read_text().replace(f"{old}-", f"{new}-"))
    info.rename(root / info.name.replace(old, new))


def test_packages_that_were_installed_under_another_name(bench):
    bench.add_other()
    rename_distribution(bench.root, "vllm", "vllm_tpu")
    rename_distribution(bench.root, "other", "fork_of_other")
    stock = bench.contents()
    bench.patch("ours", FIX_F, platforms=["tpu"])
    bench.patch("theirs", FIX_K, package="other")
    bench.run("apply")
    bench.patch("more", replace("vllm/old.py", "OLD = 3", "OLD = 4"))
    bench.run("apply")
    assert bench.gate().states == dict.fromkeys(["more", "ours", "theirs"], "applied")
    check_record(bench.root)
    bench.bare("revert")
    assert bench.contents() == stock


def test_targets_that_cannot_be_used(bench, tmp_path):
    def message(*options):
        return forked("apply", *options, expect=2).stderr

    assert "holds no vllm/" in message("--root", tmp_path / "nowhere")
    assert f"Did you mean --root {bench.root}" in message("--root", bench.root / "vllm")
    assert "is empty" in message("--root", "")
    assert "not allowed with" in message("--root", bench.root, "--python", sys.executable)
    assert "cannot run" in message("--python", tmp_path / "nowhere")
    assert "did not answer" in message("--python", shutil.which("true"))
    assert "not installed for" in message("--python", Environment(tmp_path / "empty").python)
    tiny_install(bench.root, FILES, "0.30.0")
    assert "more than one vllm" in message("--root", bench.root)


@pytest.mark.parametrize(
    ("file", "package"),
    [
        ("../outside.py", "other"),
        ("vllm/../other/k.py", "vllm"),
        ("/outside.py", "vllm"),
        ("other/k.py", "vllm"),
        ("vllm/a.py", "other"),
        ("evil.pth", "other"),
        ("other-1.0.dist-info/RECORD", "other"),
        ("vllm/link/x.py", "vllm"),
    ],
)
def test_a_file_outside_the_package_is_refused(bench, tmp_path, file, package):
    bench.add_other()
    (tmp_path / "shared").mkdir()
    os.symlink(tmp_path / "shared", bench.root / "vllm/link")
    bench.patch("p", {"file": file, "create": "X = 1\n"}, package=package)
    before = identities(tmp_path)
    assert file in bench.run("apply", "--force", expect=2).stderr
    assert identities(tmp_path) == before


@pytest.mark.parametrize(
    ("version", "files", "platform"),
    [
        ("0.30.0+cu129", {}, "cuda"),
        ("0.19.0+6bc3197f.nv26.04.48680843", {}, "cuda"),
        ("0.30.0+rocm723", {}, "rocm"),
        ("0.23.1.dev1+rocm7.14.0.g9ddef7117.d20260715", {}, "rocm"),
        ("0.30.0+cpu", {"torch/version.py": "cuda = '12.9'"}, "cpu"),
        ("0.30.0", {"vllm/vllm_flash_attn/cute/utils.py": ""}, "cuda"),
        ("0.30.0", {"vllm/_rocm_C.abi3.so": ""}, "rocm"),
        ("0.30.0", {"torch/version.py": "cuda: Optional[str] = None\nhip: Optional[str] = '7.2'\n"}, "rocm"),
        ("0.30.0", {"torch/version.py": "cuda: Optional[str] = '13.0'\nhip: Optional[str] = None\n"}, "cuda"),
        ("0.30.0", {"torch/version.py": "cuda = None\nhip = None\n"}, "cpu"),
    ],
)
def test_the_platform_comes_from_the_files(tmp_path, version, files, platform):
    bench = Bench(tmp_path, version, {**FILES, **files})
    bench.patch("p", FIX_F, platforms=[platform])
    assert bench.run("verify").states == {"p": "ready"}
    assert bench.run("verify", "--platform", "xpu", expect=1).states == {"p": "not-applicable"}


def test_an_unknown_platform_is_not_guessed(bench):
    bench.patch("p", FIX_F, platforms=["rocm"])
    assert "--platform" in bench.refuses("apply", expect=2).stderr


def test_an_unknown_platform_does_not_matter_to_a_patch_for_other_releases(bench):
    bench.patch("old", FIX_F, platforms=["rocm"], fixed_in="0.20.0")
    bench.patch("new", FIX_F, platforms=["rocm"], versions=">=9")
    assert bench.run("apply").states == {"new": "not-applicable", "old": "upstream"}


def test_an_edit_is_spared_where_it_is_not_needed(bench):
    bench.patch("p", FIX_F, {"file": "vllm/cpu.py", "find": "a()", "replace": "b()", "needed-on": ["cpu"]})
    assert bench.run("verify", "--platform", "cuda").states == {"p": "ready"}
    assert bench.refuses("verify", "--platform", "cpu").states == {"p": "drifted"}
    assert bench.refuses("verify").states == {"p": "drifted"}
