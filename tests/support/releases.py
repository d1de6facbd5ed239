"""Real vLLM releases for tests and benchmarks, fetched with pip once and cached outside the checkout."""

import fcntl
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

RELEASES = ["0.26.0", "0.27.1", *(f"0.{minor}.0" for minor in range(28, 37))]
CACHE = Path(os.environ.get("PATCHKIT_TEST_CACHE", Path.home() / ".cache" / "patchkit-tests"))
LARGE_FILE = 1 << 20


def cached(name, build):
    """The folder `name` in the cache. `build(folder)` fills it once, even under parallel test runs."""
    folder = CACHE / name
    done = CACHE / f"{name}.done"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder


def wheel(version):
    """The release's wheel, as the index serves it."""

    def download(folder):
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--python-version=3.12", "-d", folder, f"vllm=={version}"], check=True)

    return next(cached(f"wheel-{version}", download).glob("*.whl"))


def slim_wheel(version):
    """The wheel without its large binaries, which installs in seconds. Every other byte is the release's."""

    def repack(folder):
        full = wheel(version)
        with zipfile.ZipFile(full) as source, zipfile.ZipFile(folder / full.name, "w") as slim:
            dropped = {
                member.filename
                for member in source.infolist()
                if member.file_size > LARGE_FILE and not member.filename.endswith((".py", "/RECORD"))
            }
            for member in source.infolist():
                if member.filename in dropped:
                    continue
                data = source.read(member)
                if member.filename.endswith(".dist-info/RECORD"):
                    lines = data.splitlines(keepends=True)
                    data = b"".join(line for line in lines if line.split(b",")[0].decode() not in dropped)
                slim.writestr(member, data, compresslevel=1)

    return next(cached(f"slim-{version}", repack).glob("*.whl"))


def tree(version):
    """The slim wheel unpacked: a folder with `vllm/` and its `.dist-info`. Shared, so never write to it."""

    def unpack(folder):
        with zipfile.ZipFile(slim_wheel(version)) as archive:
            archive.extractall(folder)

    return cached(f"tree-{version}", unpack)


def copy_of(version, destination):
    """A private copy of `tree(version)`."""
    return shutil.copytree(tree(version), destination, ignore=shutil.ignore_patterns("__pycache__"))
