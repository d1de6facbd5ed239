"""The real Dockerfile, built over stand-ins for the official images."""

import hashlib
import json
import re
import sys

import pytest

from tests.images import stand_ins
from tests.images.stand_ins import PACKAGES
from tests.support.cli import write_files, write_patch
from tests.support.cpu_env import cpu_python
from tests.support.releases import tree

GDN = ["gdn-short-prefill", "hybrid-prefill-graph-guard", "ubatch-keep-prefill-flags"]
OWN_TEST = """\
import pathlib, vllm_location
def test_own():
    assert "OWN = 1" in pathlib.Path(vllm_location.FOLDER, "version.py").read_text()
"""
LOCATION = "from importlib.util import find_spec\n[FOLDER] = find_spec('vllm').submodule_search_locations"
# The owner, mode and size of everything in the image, less what the builder mounts.
LISTING = """\
import json, os
paths = [os.path.join(at, name) for top in ("/opt", "/usr", "/root", "/tmp", "/build", "/changes")
         for at, folders, files in os.walk(top) for name in ("", *files)]
print(json.dumps({p: [s.st_uid, s.st_gid, s.st_mode, s.st_size] for p in paths for s in [os.lstat(p)]}))
"""
LOADS_PATCHED_CODE = f"""\
import marshal
from importlib.machinery import SourceFileLoader
loader = SourceFileLoader("module", "{PACKAGES}/vllm/v1/attention/backends/gdn_attn.py")
print(b"opens_sequence" in marshal.dumps(loader.get_code("module")))
"""


def own_registry(folder, *more_edits, **keys):
    edit = {
        "file": "vllm/version.py",
        "find-text": "def _prev_minor_version():",
        "insert-before": "OWN = 1\n",
    }
    write_patch(folder, "own", edit, *more_edits, **keys)
    write_files(folder, {"own/test_own.py": OWN_TEST, "own/vllm_location.py": LOCATION})
    (folder / "own/test_own.py").chmod(0o600)
    return f"--build-context=registry={folder}"


def deletion():
    file = "vllm/py.typed"
    return {"file": file, "delete": hashlib.sha256((tree("0.29.0") / file).read_bytes()).hexdigest()}


def run_entrypoint(builder, image, *arguments, **options):
    config = builder.config(image)
    assert not config.get("Cmd")
    return builder.run(image, *config["Entrypoint"], *arguments, **options)


def failed_build(builder, *options, **arguments):
    _, result = builder.try_build(*options, **arguments)
    assert result.returncode != 0
    assert "Traceback" not in result.output
    return result.output


@pytest.mark.parametrize(("platform", "version"), [("cuda", "0.29.0"), ("rocm", "0.29.0+rocm723")])
def test_serving_image_is_its_base_with_the_patches(builder, project, request, platform, version):
    base = request.getfixturevalue(f"{platform}_base")
    image = builder.build(project, BASE_IMAGE=base)

    gate = builder.run(image, "patchkit", "verify", "--applied", "--json")
    [target] = gate.json["targets"]
    assert (target["version"], target["platform"], target["path"]) == (version, platform, f"{PACKAGES}/vllm")
    assert [gate.states[each] for each in GDN] == ["applied"] * 3
    assert builder.run(image, "python3", "-B", "-c", LOADS_PATCHED_CODE).stdout == "True\n"

    before, after = builder.config(base), builder.config(image)
    assert after["Entrypoint"] == ["vllm", "serve"]
    for key in ("Entrypoint", "Cmd", "User", "Env", "WorkingDir"):
        assert after.get(key) == before.get(key)
    assert after["Labels"]["org.opencontainers.image.base.name"] == base

    def in_both(*command):
        return [builder.run(each, "python3", "-B", *command).stdout for each in (base, image)]

    old, new = in_both("-m", "pip", "list", "--format=freeze")
    assert new == old
    assert "packaging==23.2" in new

    old, new = map(json.loads, in_both("-c", LISTING))
    assert {path: new[path][:3] for path in old} == {path: facts[:3] for path, facts in old.items()}
    changed = {path: new[path][3] for path in new if new[path] != old.get(path) and not path.endswith("/")}
    expected = (f"{PACKAGES}/vllm", "/opt/patchkit/", "/usr/local/bin/patchkit")
    assert [path for path in changed if not path.startswith(expected)] == []
    assert sum(changed.values()) < 50 << 20


def test_test_stage_tests_the_users_own_patches_as_the_bases_user(builder, project, rocm_base, tmp_path):
    image = builder.build(
        project,
        "--target=test",
        own_registry(tmp_path, platforms=["rocm"]),
        BASE_IMAGE=rocm_base,
        APPLY_ARGS="--only own",
    )
    assert builder.config(image)["User"] == "vllm"
    assert "1 passed, 0 failed, 0 skipped" in run_entrypoint(builder, image).stdout
    assert "1 of 1 patch proved" in run_entrypoint(builder, image, "--prove").stdout
    version = builder.run(image, "python3", "-c", "import packaging; print(packaging.__version__)")
    assert version.stdout == "23.2\n"


@pytest.mark.skipif(sys.version_info[:2] != stand_ins.PYTHON, reason="torch is borrowed from a Python 3.11")
def test_test_stage_runs_every_applied_patchs_tests_and_needs_a_gpu(builder, project, cuda_base, tmp_path):
    image = builder.build(project, "--target=test", own_registry(tmp_path, deletion()), BASE_IMAGE=cuda_base)
    [torch] = cpu_python().parents[1].glob("lib/python*/site-packages")
    run = run_entrypoint(
        builder, image, "--json", volumes=[f"{torch}:/mnt:ro"], env=["PYTHONPATH=/mnt"], expect=1
    )

    states = builder.run(image, "patchkit", "status", "--json").states
    cases = {patch["id"]: patch["cases"] for patch in run.json["tests"]}
    assert set(cases) == {each for each, state in states.items() if state == "applied"} >= {"own", *GDN}
    assert all(any(case["outcome"] == "passed" for case in each) for each in cases.values()), run.output
    assert run.json["errors"]
    assert all("--require-gpu forbids: needs a GPU" in error for error in run.json["errors"]), run.output


def test_three_lines_from_the_docs(builder, project, cuda_base, tmp_path):
    [lines] = re.findall(r"```dockerfile\n(.*?)```", (project / "docs/images.md").read_text(), re.DOTALL)
    context = write_files(tmp_path, {"Dockerfile": f"FROM {cuda_base}\n{lines}"})
    image = builder.build(context, f"--build-context=patchkit={project}")
    assert builder.run(image, "python3", "-B", "-c", LOADS_PATCHED_CODE).stdout == "True\n"


def test_base_that_no_patch_is_for_fails_the_build(builder, project, system, tmp_path):
    base = stand_ins.vllm_image(builder, tmp_path, system, "0.18.1")
    assert "error: no selected patch is meant for vLLM 0.18.1" in failed_build(
        builder, project, BASE_IMAGE=base
    )


def test_patch_that_does_not_hold_fails_the_build(builder, project, cuda_base, tmp_path):
    registry = own_registry(tmp_path, {"file": "vllm/version.py", "find": "no_such_call()", "replace": "1"})
    assert "own is drifted" in failed_build(builder, project, registry, BASE_IMAGE=cuda_base)


def test_options_that_would_leave_a_patch_out_fail_the_build(builder, project, cuda_base, tmp_path):
    registry = own_registry(tmp_path)
    output = failed_build(builder, project, registry, BASE_IMAGE=cuda_base, APPLY_ARGS="--patches builtin")
    assert "leaves out the `registry` context" in output
    assert "one patch's folder" in failed_build(builder, project, f"{registry}/own", BASE_IMAGE=cuda_base)
    assert "no `apply` has run" in failed_build(
        builder, project, BASE_IMAGE=cuda_base, APPLY_ARGS="--dry-run"
    )


def test_deletion_that_the_bases_user_may_not_make_fails_the_build(builder, project, rocm_base, tmp_path):
    output = failed_build(builder, project, own_registry(tmp_path, deletion()), BASE_IMAGE=rocm_base)
    assert "which the base's user may not do" in output
