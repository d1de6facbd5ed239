"""A wheel reads the same from a file, by range, and from a server without ranges."""

import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from patchkit.errors import PatchkitError
from patchkit.source.archive import MAX_MEMBER
from patchkit.source.releases import open_releases
from tests.support.index_server import make_wheel


@pytest.fixture(params=["path", "ranges", "no ranges"])
def open_wheel(request, index):
    index.ranges = request.param == "ranges"
    return lambda path: open_releases([str(path) if request.param == "path" else index.add(path)])[0]


def test_paths_are_those_of_an_install(open_wheel, tmp_path):
    files = {
        "vllm/_C.so": b"\0",
        "vllm/é.py": "",
        "vllm/folder/": "",
        "vllm/__pycache__/a.pyc": "",
        "vllm-1.0.data/purelib/vllm/moved.py": "moved",
        "vllm-1.0.data/scripts/vllm": "",
    }
    source = open_wheel(make_wheel(tmp_path, "1.0", files))
    source.prefetch(["vllm/missing.py", "vllm/é.py"])
    names = ["_C.so", "__init__.py", "moved.py", "which.txt", "é.py"]
    assert (source.package, source.version) == ("vllm", "1.0")
    assert sorted(source.paths()) == [f"vllm/{name}" for name in names]
    assert source.read("vllm/moved.py") == b"moved"
    assert source.read("vllm/é.py") == b""
    assert source.read("vllm/missing.py") is None
    assert source.read("vllm/folder") is None


def test_the_version_is_the_metadatas(open_wheel, tmp_path):
    renamed = make_wheel(tmp_path, "0.30.0+cu129").rename(tmp_path / "vllm-1.0.0.dev-py3-none-any.whl")
    assert open_wheel(renamed).version == "0.30.0+cu129"


def test_a_file_changed_in_a_repacked_wheel_differs_from_record(open_wheel, tmp_path):
    repacked = tmp_path / "repacked.whl"
    with zipfile.ZipFile(make_wheel(tmp_path, "1.0")) as old, zipfile.ZipFile(repacked, "w") as new:
        for name in old.namelist():
            new.writestr(name, "edited" if name == "vllm/__init__.py" else old.read(name))
    source = open_wheel(repacked)
    assert source.differs_from_record("vllm/__init__.py")
    assert not source.differs_from_record("vllm/which.txt")
    assert not source.differs_from_record("vllm/missing.py")


def test_a_file_over_the_limit_is_refused_and_the_rest_is_read(open_wheel, tmp_path):
    source = open_wheel(make_wheel(tmp_path, "1.0", {"vllm/huge.py": bytes(MAX_MEMBER + 1)}))
    source.prefetch(source.paths())
    assert source.read("vllm/__init__.py") == b"VERSION = '1.0'\n"
    with pytest.raises(PatchkitError, match=r"huge\.py .* larger than 32 MiB"):
        source.read("vllm/huge.py")


@pytest.mark.parametrize("damage", ["text", "cut short", "start lost", "no metadata", "bad version"])
def test_what_is_not_a_wheel_is_refused(damage, open_wheel, tmp_path):
    path = make_wheel(tmp_path, "nightly" if damage == "bad version" else "1.0")
    data = path.read_bytes()
    damaged = {
        "text": b"<html>Sign in</html>",
        "cut short": data[:-30],
        "start lost": data[400:],
        "no metadata": data.replace(b"METADATA", b"METADATE"),
    }
    path.write_bytes(damaged.get(damage, data))
    with pytest.raises(PatchkitError, match=rf"{path.name}.* is not a wheel|cannot read .*{path.name}"):
        open_wheel(path)


def test_a_missing_wheel_is_named(tmp_path):
    with pytest.raises(PatchkitError, match=r"cannot read .*gone\.whl: No such file"):
        open_releases([str(tmp_path / "gone.whl")])


def test_threads_share_one_source(open_wheel, tmp_path):
    files = {f"vllm/m{number}.py": f"N = {number}\n".encode() * 50 for number in range(60)}
    source = open_wheel(make_wheel(tmp_path, "1.0", files))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(source.read, [*files] * 2)) == [*files.values()] * 2


def test_a_real_wheel_costs_little_for_a_few_files_and_few_requests_for_all_its_code(real, index):
    wheel, tree = real.wheel, real.tree
    index.add(wheel, sha256="0" * 64)
    code = sorted(path.relative_to(tree).as_posix() for path in tree.rglob("*.py"))

    [source] = open_releases([real.version], wanted=code[:: len(code) // 15])
    assert index.bytes_sent < wheel.stat().st_size / 300

    index.forget_traffic()
    source.prefetch(code)
    assert len(index.requests) < 40
    assert index.bytes_sent < 11e6

    index.stop()
    assert sorted(path for path in source.paths() if path.endswith(".py")) == code
    assert [path for path in code if source.read(path) != (tree / path).read_bytes()] == []


def test_a_warm_run_imports_no_http_library(publish):
    publish("1.0")
    script = """
import sys
from patchkit.source.releases import open_releases
open_releases(["1.0"], wanted=["vllm/a.py"])
print(sorted({"requests", "ssl"} & sys.modules.keys()))
"""
    runs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert runs == ["['requests', 'ssl']\n", "[]\n"]
