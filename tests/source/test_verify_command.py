"""`patchkit verify --vllm`, as a CI job runs it."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from patchkit.source.releases import open_releases
from tests.support.index_server import Reply, make_wheel

PATCHKIT = Path(sys.executable).with_name("patchkit")
GDN = "vllm/v1/attention/backends/gdn_attn.py"
SPLIT = "split_decodes_and_prefills(m, decode_threshold=1)"


def verify(*arguments):
    result = subprocess.run([PATCHKIT, "verify", *arguments], capture_output=True, text=True)
    assert "Traceback" not in result.stderr
    return result


def verdicts(result):
    return {
        (target["version"], patch["id"]): (patch["state"], patch["reason"])
        for target in json.loads(result.stdout)["targets"]
        for patch in target["patches"]
    }


def states(result):
    return {key: state for key, (state, _) in verdicts(result).items()}


@pytest.fixture
def registry(tmp_path):
    def add(name, file, find, new, header="", scope=""):
        folder = tmp_path / "patches" / name
        folder.mkdir(parents=True)
        edit = f"[[edit]]\nfile = {file!r}\n{scope}\nfind = {find!r}\nreplace = {json.dumps(new)}\n"
        (folder / "patch.toml").write_text(f"summary = {name!r}\n{header}\n{edit}")
        return f"--patches={folder.parent}"

    return add


@pytest.fixture
def patches(registry, publish):
    """A patch whose link check reads `b.py`, which no edit names, so it is fetched in mid-plan."""
    publish("1.0")
    return registry("use-b", "vllm/a.py", "A = 1", "from vllm.b import B\nA = B")


def test_a_remote_wheel_a_local_wheel_and_an_install_get_the_same_verdicts(real, index, registry):
    index.add(real.wheel, sha256="0" * 64)
    registry("holds", GDN, SPLIT, "split_decodes_and_prefills(m, decode_threshold=2)")
    registry("no-file", "vllm/gone.py", "a = 1", "a = 2")
    registry("twice", "vllm/envs.py", "os.environ", "ENVIRONMENT")
    patches = registry("bad-import", "vllm/logger.py", "import logging", "import logging, vllm.gone")

    places = [f"--vllm={real.version}", f"--vllm={real.wheel}", f"--root={real.tree}"]
    remote, local, installed = results = [verify(place, patches, "--json") for place in places]
    assert [result.returncode for result in results] == [1, 1, 1]
    assert verdicts(remote) == verdicts(local) == verdicts(installed)
    assert {name: state for (_, name), state in states(remote).items()} == {
        "holds": "ready",
        "no-file": "drifted",
        "twice": "ambiguous",
        "bad-import": "unresolved",
    }


def test_a_range_is_reported_release_by_release(patches, publish):
    publish("2.0", a="A = object()\n")
    publish("3.0", yanked=True)
    result = verify("--vllm", ">=1", patches, "--json")
    assert result.returncode == 1
    assert states(result) == {("1.0", "use-b"): "ready", ("2.0", "use-b"): "drifted"}
    assert "left out vllm 3.0" in result.stderr


def test_a_warm_run_needs_no_network(patches, index):
    unseen = verify("--vllm=1.0", patches, "--offline")
    assert (unseen.returncode, index.connections) == (2, 0)
    assert "without --offline" in unseen.stderr

    cold = verify("--vllm=1.0", patches, "--json")
    assert states(cold) == {("1.0", "use-b"): "ready"}
    index.forget_traffic()
    for options in [["--vllm=1.0"], ["--vllm=latest", "--offline"]]:
        warm = verify(*options, patches, "--json")
        assert (warm.returncode, verdicts(warm), index.connections) == (0, verdicts(cold), 0)


@pytest.mark.parametrize("scope", ["", "in = 'moved_function'"])
def test_a_network_fault_at_any_request_is_exit_2_and_no_verdict(
    scope, registry, publish, index, monkeypatch
):
    publish("1.0")
    patches = registry(
        "use-b", "vllm/a.py", "B = 2" if scope else "A = 1", "from vllm.b import B", scope=scope
    )
    verify("--vllm=1.0", patches)
    count = len(index.requests)
    assert open_releases(["1.0"], offline=True)[0].read("vllm/b.py")
    # The last requests come from the link check or the drift diagnosis, in mid-plan.
    for first_to_fail in [0, *range(count - 3, count)]:
        monkeypatch.setenv("XDG_CACHE_HOME", f"{os.environ['XDG_CACHE_HOME']}-")
        index.forget_traffic()
        index.fault = lambda request, reply, n=first_to_fail: len(index.requests) >= n and Reply(503)
        result = verify("--vllm=1.0", patches)
        assert (result.returncode, result.stdout) == (2, "")
        assert "HTTP 503" in result.stderr


def test_a_damaged_wheel_is_exit_2_and_the_next_run_passes(patches, index):
    index.fault = lambda request, reply: reply.status == 206 and replace(reply, body=bytes(len(reply.body)))
    result = verify("--vllm=1.0", patches)
    assert result.returncode == 2
    assert "is damaged" in result.stderr
    index.fault = None
    assert verify("--vllm=1.0", patches).returncode == 0


@pytest.mark.parametrize("output", ["--json", "--markdown"])
def test_reports_hold_no_credentials(output, patches, publish, start_server):
    private = start_server()
    private.login = "user:s3cr3t"
    wheel = publish("2.0", to=private).replace("://", "://user:s3cr3t@") + "?signature=s3cr3t"
    index_url = private.url.replace("://", "://user:s3cr3t@")
    result = verify("--vllm=latest", f"--vllm={wheel}", f"--index-url={index_url}", patches, output)
    assert result.returncode == 0
    assert "2.0" in result.stdout
    assert "s3cr3t" not in result.stdout + result.stderr


def test_package_supplies_another_package_from_the_index(patches, registry, index, tmp_path):
    index.add(make_wheel(tmp_path, "3.0", {"aiter/ops.py": "BLOCK = 1\n"}, package="aiter"))
    registry("block", "aiter/ops.py", "BLOCK = 1", "BLOCK = 2", header='package = "aiter"')
    assert states(verify("--vllm=1.0", patches, "--json"))["1.0", "block"] == "unchecked"
    assert states(verify("--vllm=1.0", patches, "--json", "--package=aiter==3.0"))["1.0", "block"] == "ready"
