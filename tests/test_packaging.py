"""The package as users get it: from a wheel or a git URL, installed outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from email import message_from_bytes

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

from tests.support.cli import contents
from tests.support.releases import copy_of
from tests.support.work_tree import copy_work_tree


def call(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = copy_work_tree(tmp_path_factory.mktemp("clone"))
    git = ["git", "-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
    for command in (["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "--no-verify", "--message=All"]):
        call(*git, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    """Built from the sdist, so that it shows what is missing from that too."""
    folder = tmp_path_factory.mktemp("dist")
    call(find_uv_bin(), "build", "--sdist", "--python", sys.executable, "--out-dir", folder, clone)
    [sdist] = folder.glob("*.tar.gz")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", folder, sdist)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def vllm(tmp_path_factory):
    return copy_of("0.29.0", tmp_path_factory.mktemp("vllm") / "site")


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_wheel_holds_the_code_and_the_registry_with_its_tests_and_nothing_else(wheel, clone):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    code = {f"patchkit/{name}" for name in files_in(clone / "patchkit")}
    registry = {f"patchkit/builtin/{name}" for name in files_in(clone / "patches")}
    assert names == code | registry
    assert "patchkit/builtin/gdn-short-prefill/test_gdn_builder.py" in names


def test_installing_patchkit_does_not_install_vllm(wheel):
    with zipfile.ZipFile(wheel) as archive:
        [metadata] = [archive.read(name) for name in archive.namelist() if name.endswith("/METADATA")]
    requirements = map(Requirement, message_from_bytes(metadata).get_all("Requires-Dist"))
    names = {each.name for each in requirements if "extra" not in str(each.marker)}
    assert "libcst" in names
    assert not names & {"vllm", "torch"}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_does_the_main_job(origin, wheel, clone, vllm, tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    call(
        *pip, "install", "--no-compile", wheel if origin == "wheel" else f"git+{clone.as_uri()}", cwd=tmp_path
    )
    assert not [*tmp_path.glob("venv/lib/*/site-packages/vllm"), *tmp_path.glob("venv/lib/*/*/torch")]

    def gdn_state(*arguments):
        output = call(tmp_path / "venv/bin/patchkit", *arguments, "--json", "--root", vllm, cwd=tmp_path)
        [target] = json.loads(output)["targets"]
        return next(patch["state"] for patch in target["patches"] if patch["id"] == "gdn-short-prefill")

    before = contents(vllm)
    assert gdn_state("verify") == "ready"
    assert gdn_state("apply") == "applied"
    assert contents(vllm) != before
    assert gdn_state("verify", "--applied") == "applied"
    assert gdn_state("revert") == "ready"
    assert contents(vllm) == before
