"""What a later run gets from the cache, online and offline."""

import subprocess
import sys

import pytest

from patchkit.errors import PatchkitError
from patchkit.source.releases import open_releases

A, B = "vllm/a.py", "vllm/b.py"


def read(spec, path=A, **options):
    return open_releases([spec], wanted=[path], **options)[-1].read(path)


def test_a_warm_run_on_exact_versions_opens_no_connection(index, publish):
    publish("1.0")
    publish("2.0")
    open_releases([">=1"], wanted=[A, "vllm/missing.py"])
    index.forget_traffic()
    sources = open_releases(["1.0", "==2.0"], wanted=[A, "vllm/missing.py"])
    assert [(source.read(A), source.read("vllm/missing.py")) for source in sources] == [
        (b"A = 1\n", None)
    ] * 2
    assert B in sources[0].paths()
    assert index.connections == 0


def test_a_warm_run_fetches_what_it_has_not_seen(publish):
    publish("1.0")
    read("1.0")
    assert open_releases(["1.0"])[0].read(B) == b"B = 2\n"
    publish("2.0", a="new")
    assert read("2.0") == b"new"


def test_latest_asks_the_index_each_time_but_no_cached_wheel(index, publish):
    publish("1.0")
    read("latest")
    index.forget_traffic()
    read("latest")
    assert [request.path for request in index.requests] == ["/simple/vllm/"]
    publish("2.0", a="new")
    assert read("latest") == b"new"


def test_offline_serves_the_cache_and_names_what_it_lacks(index, publish, capsys):
    url = publish("1.0")
    publish("0.9")
    with pytest.raises(PatchkitError, match=r"no list of vllm releases.*without --offline"):
        read("1.0", offline=True)
    read("1.0")
    read(url)
    index.forget_traffic()

    assert read("1.0", offline=True) == read(url, offline=True) == b"A = 1\n"
    assert capsys.readouterr().err == ""
    assert read("latest", offline=True) == b"A = 1\n"
    assert "since the last run online are not seen" in capsys.readouterr().err
    with pytest.raises(PatchkitError, match=r"lacks vllm/b\.py"):
        read("1.0", B, offline=True)
    with pytest.raises(PatchkitError, match=r"cannot read vllm-0\.9-py3-none-any\.whl offline"):
        read(">=0.9", offline=True)
    assert index.connections == 0


def test_indexes_do_not_share_a_release(index, start_server, publish):
    index.hashes = False
    publish("1.0")
    read("1.0")
    fork = start_server()
    fork.hashes = False
    publish("1.0", to=fork, a="fork")
    assert read("1.0", index_url=fork.url) == b"fork"
    assert read("1.0") == b"A = 1\n"


def test_a_wheel_replaced_at_its_url_is_read_anew(publish):
    assert read(publish("1.0", a="monday")) == b"monday"
    assert read(publish("1.0", a="friday")) == b"friday"


@pytest.mark.parametrize("hashes", [True, False])
def test_files_of_a_replaced_release_are_never_mixed(hashes, index, publish):
    index.hashes = hashes
    publish("1.0", a="monday")
    read("1.0")
    publish("1.0", a="friday")
    with pytest.raises(PatchkitError, match=r"has changed.*Run the command again"):
        read("1.0", B)
    assert read("1.0") == b"friday"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"!"])
def test_a_cache_damaged_on_disk_is_fetched_again(damage, publish, cache):
    publish("1.0")
    read("1.0")
    entries = [path for path in cache.rglob("*") if path.is_file()]
    assert len(entries) == 3
    for entry in entries:
        entry.write_bytes(damage(entry.read_bytes()))
        assert read("1.0") == b"A = 1\n"
        assert read("1.0", offline=True) == b"A = 1\n"


def test_a_cache_that_cannot_be_written_costs_one_note(publish, cache, capsys):
    publish("1.0")
    cache.parent.write_text("a file in the folder's place")
    assert read("1.0") == b"A = 1\n"
    assert capsys.readouterr().err.count("cannot write the cache") == 1


def test_concurrent_runs_share_the_cache(publish, cache):
    for version in ["1.0", "2.0", "3.0"]:
        publish(version)
    script = """
from patchkit.source.releases import open_releases
for source in open_releases([">=1"]):
    source.prefetch(source.paths())
    print(source.read("vllm/a.py").decode(), end="")
"""
    command = [sys.executable, "-c", script]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(3)]
    assert [run.communicate()[0] for run in runs] == [b"A = 1\n" * 3] * 3
    assert list(cache.rglob("*.tmp")) == []
    assert read(">=1", B, offline=True) == b"B = 2\n"
