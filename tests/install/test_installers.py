"""The six promises, on installs that real pip and real uv made."""

import subprocess

import pytest

from tests.install.bench import (
    EVERY_KIND,
    FILES,
    FIX_B,
    FIX_F,
    FIX_K,
    OTHER_FILES,
    check_record,
    identities,
    replace,
)
from tests.install.environments import INSTALLERS, Environment
from tests.install.forked import KILLED, forked, kill_at
from tests.support.cli import contents, write_files, write_patch
from tests.support.tiny import tiny_wheel

NEWER = {**FILES, "vllm/a.py": "def f():\n    '''Newer.'''\n    return 1\n"}


@pytest.fixture(params=INSTALLERS)
def env(request, tmp_path):
    env = Environment(tmp_path / "env", request.param)
    env.install(tiny_wheel(tmp_path, FILES))
    return env


@pytest.fixture
def patches(tmp_path):
    return write_patch(tmp_path / "patches", "fix", *EVERY_KIND)


def without_bytecode(root):
    return {path: entry for path, entry in contents(root).items() if "__pycache__" not in path}


def test_the_life_of_a_patched_install(env, patches, tmp_path):
    """One story, since each run of an installer takes a second."""
    apply = ("apply", "--patches", patches)
    stock = without_bytecode(env.site)
    neighbour = None if env.installer == "pip" else Environment(tmp_path / "neighbour", env.installer)
    if neighbour:
        neighbour.install(next(tmp_path.glob("*.whl")))
    cache = contents(env.cache)
    file = env.site / "vllm/a.py"
    assert file.is_symlink() == (env.installer == "uv-symlink")
    assert (file.lstat().st_nlink == 3) == (env.installer == "uv-hardlink")

    # 1. All or nothing.
    write_patch(tmp_path / "bad", "zz-bad", replace("vllm/a.py", "gone()", "here()"))
    untouched = identities(env.site)
    env.patchkit(*apply, "--patches", tmp_path / "bad", expect=1)
    assert identities(env.site) == untouched

    # 4. Python runs the new code, whatever bytecode there was.
    for level in ("0", "2"):
        compile_all = ["-m", "compileall", "-qf", "-o", level, "--invalidation-mode", "unchecked-hash"]
        subprocess.run([env.python, *compile_all, env.site / "vllm"], check=True)
    assert env.patchkit(*apply).states == {"fix": "applied"}
    assert env.evaluate("vllm.a", "m.f()") == env.evaluate("vllm.a", "m.f()", "-OO") == "100"
    assert env.evaluate("vllm.new.deep.c", "m.C") == "6"

    # 2. Idempotent. 5. RECORD is true.
    applied = identities(env.site)
    env.patchkit(*apply)
    assert identities(env.site) == applied
    check_record(env.site)

    # 6. Other people's edits are safe.
    file.write_text("MINE = 1\n")
    assert env.patchkit(*apply, expect=1).states == env.patchkit("revert", expect=1).states
    assert file.read_text() == "MINE = 1\n"

    # 2. Revert gives back everything.
    env.patchkit("revert", "--force")
    assert without_bytecode(env.site) == stock
    assert env.evaluate("vllm.a", "m.f()") == "1"

    # 3. Only this install changed.
    assert contents(env.cache) == cache
    assert neighbour is None or without_bytecode(neighbour.site / "vllm") == without_bytecode(
        env.site / "vllm"
    )


def test_uninstall_leaves_nothing(env, patches):
    env.patchkit("apply", "--patches", patches)
    env.evaluate("vllm.new.deep.c, vllm.a, vllm.sub.moved", "m.MOVING")
    env.uninstall("vllm")
    assert list(env.site.rglob("*")) == []


@pytest.mark.parametrize("env", ["pip", "uv-copy"], indirect=True)
def test_names_that_record_must_quote(env, tmp_path):
    name = 'vllm/configs/E=8,N=3584,device_name=café "x".json'
    patches = write_patch(tmp_path / "patches", "tuning", {"file": name, "create": "{}\n"})
    stock = without_bytecode(env.site)
    env.patchkit("apply", "--patches", patches)
    check_record(env.site)
    env.patchkit("revert")
    assert without_bytecode(env.site) == stock
    env.patchkit("apply", "--patches", patches)
    env.uninstall("vllm")
    assert list(env.site.rglob("*")) == []


@pytest.mark.parametrize("env", ["pip", "uv-hardlink"], indirect=True)
def test_uninstall_after_a_kill_leaves_nothing(env, patches):
    half_written = env.site / "vllm/sub/.patchkit-tmp"
    env.patchkit("apply", "--patches", patches, fault=kill_at(str(half_written)), expect=KILLED)
    assert half_written.exists() and (env.site / "vllm/new/deep/c.py").exists()
    env.uninstall("vllm")
    assert [path for path in env.site.rglob("*") if not path.is_dir()] == []


def test_reinstall_and_upgrade_start_afresh(env, patches, tmp_path):
    for version, files in (("0.29.0", FILES), ("0.30.0", NEWER)):
        env.patchkit("apply", "--patches", patches)
        env.install("--force-reinstall", tiny_wheel(tmp_path / version, files, version))
        fresh = without_bytecode(env.site)
        assert not [path for path in fresh if "patchkit" in path or "new" in path or "moved" in path]
        assert env.patchkit("status").states == {}
        assert "no `apply` has run" in env.patchkit("verify", "--applied", expect=1).stdout
        env.patchkit("revert", "--force")
        assert without_bytecode(env.site) == fresh
    env.patchkit("apply", "--patches", patches)
    assert env.evaluate("vllm.a", "m.f(), m.f.__doc__") == "100 Newer."
    env.patchkit("revert")
    assert without_bytecode(env.site) == fresh


@pytest.mark.parametrize("env", ["pip"], indirect=True)
def test_an_install_over_the_top_is_a_reinstall_too(env, patches, tmp_path):
    env.patchkit("apply", "--patches", patches)
    rebuilt = {**NEWER, "vllm/sub/b.py": "B = 200\n"}  # It has taken that edit, to the byte.
    del rebuilt["vllm/old.py"]
    env.install("--ignore-installed", tiny_wheel(tmp_path / "rebuilt", rebuilt))
    assert "reinstalled" in env.patchkit("status", expect=1).stdout
    env.patchkit("verify", "--applied", expect=1)
    env.patchkit("revert", "--force")
    left = {str(path.relative_to(env.site)): path.read_text() for path in env.site.rglob("*.py")}
    assert left == {"vllm/__init__.py": "", **rebuilt}
    check_record(env.site)


@pytest.mark.parametrize("env", ["pip", "uv-hardlink"], indirect=True)
def test_one_run_covers_several_packages(env, tmp_path):
    other = tiny_wheel(tmp_path, OTHER_FILES, "1.0", "other")
    env.install(other)
    stock = without_bytecode(env.site)
    patches = write_patch(tmp_path / "patches", "ours", FIX_F)
    write_patch(patches, "theirs", FIX_K, package="other", versions=">=1,<2")
    both = {"ours": "applied", "theirs": "applied"}
    assert env.patchkit("apply", "--patches", patches).states == both
    assert env.evaluate("other.k", "m.K") == "500"
    check_record(env.site)

    env.install("--force-reinstall", other)
    assert env.patchkit("status", expect=1).states == {"ours": "applied", "theirs": "ready"}
    assert env.patchkit("verify", "--applied", expect=1).states == {"ours": "applied", "theirs": "ready"}
    assert env.patchkit("apply", "--patches", patches).states == both

    env.install("--force-reinstall", next(tmp_path.glob("vllm*.whl")))
    assert env.patchkit("status").states == {"theirs": "applied"}
    env.patchkit("verify", "--applied", expect=1)
    assert env.patchkit("apply", "--patches", patches, "--only", "ours").states == both
    env.patchkit("revert")
    assert without_bytecode(env.site).keys() == stock.keys()
    assert (env.evaluate("other.k", "m.K"), env.evaluate("vllm.a", "m.f()")) == ("5", "1")


@pytest.mark.parametrize(("installer", "by_finder"), [("pip", False), ("uv-copy", True)])
def test_an_editable_install_keeps_its_state_beside_the_source(tmp_path, installer, by_finder):
    env = Environment(tmp_path / "env", installer)
    source = write_files(tmp_path / "my checkout", {"vllm/__init__.py": "", **FILES})
    patches = write_patch(tmp_path / "patches", "fix", FIX_F, FIX_B, versions=">=0.29,<0.31")
    env.install_editable(source, by_finder=by_finder)
    site, stock = identities(env.site), without_bytecode(source)
    [target] = env.patchkit("apply", "--patches", patches).json["targets"]
    assert (target["version"], target["path"]) == ("0.29.0", str(source / "vllm"))
    assert identities(env.site) == site and (source / ".patchkit/receipt.json").is_file()
    assert env.evaluate("vllm.a", "m.f()") == "100"

    env.install_editable(source, by_finder=by_finder)
    env.patchkit("verify", "--applied")
    # Without the metadata the version is unknown, which is no upgrade: a hand edit is still protected.
    patched = (source / "vllm/a.py").read_text()
    write_files(source, {"vllm/a.py": patched + "MINE = 1\n"})
    assert forked("revert", "--root", source, "--json", expect=1).states == {"fix": "modified"}

    # A pull replaces one patched file and leaves the other.
    write_files(source, {"vllm/a.py": NEWER["vllm/a.py"]})
    env.install_editable(source, "0.30.0", by_finder=by_finder)
    env.patchkit("verify", "--applied", expect=1)
    env.patchkit("revert", "--force")
    assert (source / "vllm/a.py").read_text() == NEWER["vllm/a.py"]
    assert (source / "vllm/sub/b.py").read_text() == FILES["vllm/sub/b.py"]
    assert without_bytecode(source).keys() == stock.keys()


@pytest.mark.parametrize("env", ["uv-copy"], indirect=True)
def test_another_editable_package_is_found_after_vllm_is_reinstalled(env, tmp_path):
    source = write_files(tmp_path / "other", {"other/__init__.py": "", **OTHER_FILES})
    env.install_editable(source, "1.0", "other", by_finder=True)
    env.patchkit("apply", "--patches", write_patch(tmp_path / "patches", "theirs", FIX_K, package="other"))
    env.install("--force-reinstall", next(tmp_path.glob("vllm*.whl")))
    assert env.patchkit("status").states == {"theirs": "applied"}
    env.patchkit("revert")
    assert env.evaluate("other.k", "m.K") == "5" and not list(source.glob(".patchkit*"))
