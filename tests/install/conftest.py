import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.install.bench import Bench

MEMORY = "/dev/shm"


@pytest.fixture
def scratch():
    """A folder that goes with its test. In memory if there is room: a disk would triple the time."""
    has_room = os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 1 << 30
    with tempfile.TemporaryDirectory(dir=MEMORY if has_room else None) as folder:
        yield Path(folder)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
