import pytest

from tests.testing.bench import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    for name in ("PATCHKIT_TEST_DEVICE", "PATCHKIT_TEST_MODEL", "VLLM_TARGET_DEVICE", "VIRTUAL_ENV"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return Bench(tmp_path)
