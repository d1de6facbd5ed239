import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.images import stand_ins
from tests.images.builders import find_builder
from tests.support.work_tree import copy_work_tree

MEMORY = Path("/dev/shm")


@pytest.fixture(scope="module")
def store():
    """For buildah's layers. In memory if there is room, since a disk takes long over so many small files."""
    has_room = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 4 << 30
    may_run = has_room and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC
    with tempfile.TemporaryDirectory(dir=MEMORY if may_run else None, ignore_cleanup_errors=True) as folder:
        yield folder


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The build context. A copy, so that an edit during the run does not undo the shared layers."""
    return copy_work_tree(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def builder(store):
    found = find_builder(store)
    if not (found and shutil.which("mmdebstrap")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs mmdebstrap, and a working docker, podman or buildah. Run .ci/install-builder")
    yield found
    found.close()


@pytest.fixture(scope="module")
def system(builder, tmp_path_factory):
    return stand_ins.system_image(builder, tmp_path_factory.mktemp("system"))


@pytest.fixture(scope="module")
def cuda_base(builder, system, tmp_path_factory):
    return stand_ins.vllm_image(builder, tmp_path_factory.mktemp("cuda"), system, "0.29.0")


@pytest.fixture(scope="module")
def rocm_base(builder, cuda_base, tmp_path_factory):
    """Its user is not root."""
    return stand_ins.rocm_image(builder, tmp_path_factory.mktemp("rocm"), cuda_base)
