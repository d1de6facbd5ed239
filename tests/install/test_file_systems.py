"""Real full disks, mounts, permissions and rivals."""

import fcntl
import os
import random
import shutil
import subprocess
import sys

import pytest

from tests.install.bench import EVERY_KIND, FIX_B, FIX_F, check_record, identities, replace
from tests.support.cli import Result, write_files

NOBODY = 65534
PATCHKIT = [sys.executable, "-m", "patchkit"]
MOUNT_NAMESPACE = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
# It may still read everything, since the interpreter may lie in root's home.
AS_NOBODY = (
    f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "
    "--inh-caps +dac_read_search --ambient-caps +dac_read_search"
).split()


def need(*command):
    if not shutil.which(command[0]) or subprocess.run(command, capture_output=True).returncode:
        pytest.skip(f"this machine does not allow `{' '.join(map(str, command))}`")


def run(*command, expect=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    result = Result(done.args, done.returncode, done.stdout, done.stderr)
    assert result.returncode == expect and "Traceback" not in result.stderr, result.output
    return result


@pytest.fixture
def with_mounts(bench, tmp_path):
    """Runs a shell script whose mounts nothing else sees, in the folder that holds `site` and `patches`."""
    need(*MOUNT_NAMESPACE, "mount", "-t", "tmpfs", "none", tmp_path)
    prelude = 'set -e; patchkit() { "$PYTHON" -m patchkit "$@"; }\n'
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHON": sys.executable}}
    return lambda script, **keys: run(*MOUNT_NAMESPACE, "sh", "-c", prelude + script, **options, **keys)


@pytest.fixture
def as_user(bench):
    """Runs patchkit as an ordinary user who owns the install."""
    prefix = []
    if os.geteuid() == 0:
        need(*AS_NOBODY, "true")
        prefix = AS_NOBODY
        for path in (bench.root, *bench.root.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
    yield lambda *words, **keys: run(*prefix, *PATCHKIT, *words, "--root", bench.root, **keys)
    run("chmod", "-R", "u+w", bench.root)


def test_a_disk_that_fills_up_at_any_point(bench, with_mounts):
    bench.write("vllm/sub/b.py", "B = 2\n" + "# padding\n" * 1000)
    bench.patch("fix", FIX_F, FIX_B)
    result = with_mounts("""
        mkdir disk; mount -t tmpfs -o size=512k none disk; cp -a site disk/site
        cat /dev/zero > disk/ballast || true
        until patchkit apply --root disk/site --patches patches --skip-link-check; do
            [ $? = 2 ]; diff -r site disk/site; truncate -s -8192 disk/ballast
        done
        cat /dev/zero >> disk/ballast || true
        patchkit apply --root disk/site --patches patches --skip-link-check
        patchkit revert --root disk/site && exit 9
        patchkit status --root disk/site
        rm disk/ballast; patchkit revert --root disk/site; diff -r site disk/site
    """)
    assert result.stderr.count("No space left on device. Nothing was changed. Free some space") >= 4


def test_a_bind_mounted_file_is_refused_and_nothing_changes(bench, with_mounts, tmp_path):
    bench.patch("fix", FIX_F, FIX_B)
    before = bench.contents()
    write_files(tmp_path, {"on-the-host.py": "B = 2\n"})
    script = "mount --bind on-the-host.py site/vllm/sub/b.py; patchkit apply --root site --patches patches"
    result = with_mounts(script, expect=2)
    assert "vllm/sub/b.py" in result.stderr and "bind-mounted" in result.stderr
    assert bench.contents() == before and (tmp_path / "on-the-host.py").read_text() == "B = 2\n"


def test_a_read_only_mount(bench, with_mounts):
    bench.patch("fix", *EVERY_KIND)
    read_only = "mount --bind site site; mount -o remount,bind,ro site\n"
    apply = "patchkit apply --root site --patches patches\n"
    refusal = with_mounts(read_only + "patchkit revert --root site\n" + apply, expect=2).stderr
    assert "Read-only file system. Nothing was changed. Apply the patches when the image is built" in refusal
    bench.run("apply")
    checks = "patchkit status --root site; patchkit verify --applied --root site"
    assert "nothing to write" in with_mounts(read_only + apply + checks).stdout


def test_a_read_only_tree_whose_code_is_right_passes(bench, with_mounts):
    apply = (
        "mount --bind site site; mount -o remount,bind,ro site; patchkit apply --root site --patches patches"
    )
    bench.patch("needless", FIX_B, fixed_in="0.29.0")
    assert "not recorded" in with_mounts(apply).stdout
    bench.patch("fix", FIX_F)
    bench.run("apply")
    assert "not recorded" in with_mounts(f"{apply} --only fix").stdout
    with_mounts(f"{apply} --skip fix", expect=2)
    bench.patch("fix", FIX_F, fixed_in="0.29.0")
    with_mounts(apply, expect=2)


def test_a_user_who_is_not_root(bench, as_user):
    bench.patch("fix", *EVERY_KIND)
    (bench.root / "vllm/a.py").chmod(0o444)
    stock = bench.contents()
    as_user("apply", "--patches", bench.registry, umask=0o077)
    new = {path: mode & 0o777 for path, (_, mode) in bench.contents().items() if path not in stock}
    assert set(new.values()) == {0o644, 0o755}, "others could not read what patchkit made"
    assert (bench.root / "vllm/a.py").stat().st_mode & 0o777 == 0o444

    run("chmod", "-R", "a-w", bench.root)
    as_user("apply", "--patches", bench.registry)
    as_user("verify", "--applied")
    assert "the user who owns the install" in as_user("revert", expect=2).stderr
    run("chmod", "-R", "u+w", bench.root)
    as_user("revert")
    assert bench.contents() == stock


@pytest.mark.parametrize("folder", ["vllm/sub", "vllm/sub/__pycache__"])
def test_permission_denied_part_way(bench, as_user, folder):
    bench.patch("fix", FIX_F, FIX_B)
    write_files(bench.root, {"vllm/sub/__pycache__/b.cpython-312.pyc": "stale"})
    (bench.root / folder).chmod(0o555)
    before, time = bench.contents(), (bench.root / "vllm/a.py").stat().st_mtime_ns
    refusal = as_user("apply", "--patches", bench.registry, expect=2).stderr
    assert folder in refusal and "Permission denied. Nothing was changed" in refusal
    assert bench.contents() == before and (bench.root / "vllm/a.py").stat().st_mtime_ns == time


def test_files_keep_their_owner_whoever_patches_them(bench, as_user):
    bench.patch("fix", *EVERY_KIND)
    bench.run("apply")
    assert {path.stat().st_uid for path in bench.root.rglob("*")} == {bench.root.stat().st_uid}
    as_user("revert")


def start(bench, *words):
    command = [*PATCHKIT, *map(str, words), "--root", bench.root]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def start_together(bench, commands):
    """Holds the lock until each of them is waiting for it."""
    before = identities(bench.root)
    lock = os.open(bench.root, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        runs = [start(bench, *words) for words in commands]
        for each in runs:
            assert "waiting for another patchkit" in each.stderr.readline()
        assert identities(bench.root) == before
    finally:
        os.close(lock)
    return [Result(each.args, None, *each.communicate(timeout=120)) for each in runs], runs


def test_six_at_once_lose_no_patch(bench):
    bench.write("vllm/six.py", "".join(f"X{n} = 0\n" for n in range(6)))
    for n in range(6):
        bench.patch(f"p{n}", replace("vllm/six.py", f"X{n} = 0", f"X{n} = 1"))
    results, runs = start_together(
        bench, [("apply", "--patches", bench.registry, "--only", f"p{n}") for n in range(6)]
    )
    assert [each.returncode for each in runs] == [0] * 6, results
    assert bench.text("vllm/six.py") == "".join(f"X{n} = 1\n" for n in range(6))
    assert list(bench.gate().states.values()) == ["applied"] * 6
    check_record(bench.root)


def test_readers_never_see_a_run_under_way(bench):
    bench.patch("fix", *EVERY_KIND)
    stock = bench.contents()
    bench.run("apply")
    applied = bench.contents()
    commands = [("apply", "--patches", bench.registry), ("revert",), ("status",)] * 2
    results, runs = start_together(bench, random.Random(0).sample(commands, 6))
    assert [each.returncode for each in runs] == [0] * 6, results
    assert bench.contents() in (stock, applied)
