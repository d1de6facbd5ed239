import os
import random
from types import SimpleNamespace

import pytest

from tests.support import releases
from tests.support.index_server import IndexServer, make_wheel


@pytest.fixture(scope="session")
def real():
    """One real release. The session's scope lets pip fetch it before `cache` hides the real index."""
    version = "0.29.0"
    return SimpleNamespace(version=version, wheel=releases.wheel(version), tree=releases.tree(version))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The cache's folder, in an environment that has none of this machine's index settings."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_")) or name.upper().endswith(("_PROXY", "_CA_BUNDLE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_RETRIES", "0")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "patchkit"


@pytest.fixture
def start_server():
    servers = []

    def start(**options):
        servers.append(IndexServer(**options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(autouse=True)
def index(cache, start_server, monkeypatch):
    """An empty index, which is the default one."""
    server = start_server()
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    return server


@pytest.fixture
def publish(index, tmp_path):
    """Adds a release. Binaries lie around its two modules, so that each needs a request of its own."""

    def add(version, *, to=index, yanked=False, a="A = 1\n", **options):
        padding = random.Random(0).randbytes(100_000)
        files = {"vllm/0.so": padding, "vllm/a.py": a, "vllm/1.so": padding, "vllm/b.py": "B = 2\n"}
        wheel = make_wheel(tmp_path / "wheels", version, {**files, "vllm/2.so": padding}, **options)
        return to.add(wheel, yanked)

    return add
