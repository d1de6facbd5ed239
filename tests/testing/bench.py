"""A made-up vLLM with a bug in each of two modules, and a registry to fix them from."""

from textwrap import dedent

from tests.support.cli import patchkit, write_files, write_patch
from tests.support.tiny import tiny_install

BUGGY = "def answer():\n    return 0\n"
SEES_THE_BUG = "from vllm.sub import one\ndef test_answer(): assert one.answer() == 42\n"
PASSES = "def test_control(): assert True\n"
NEEDS_A_GPU = "import pytest\n@pytest.mark.gpu\ndef test_kernel(): assert True\n"


class Bench:
    def __init__(self, folder):
        self.folder, self.registry = folder, folder / "registry"
        files = {"vllm/sub/__init__.py": "", "vllm/sub/one.py": BUGGY, "vllm/two.py": BUGGY}
        self.root = tiny_install(folder / "site", files)
        self.see_gpus(0)

    def see_gpus(self, number):
        """The root is first on the tests' path, so its `torch` is the one that gets asked."""
        torch = f"class cuda:\n    def device_count(): return {number}\n"
        write_files(self.root, {"torch/__init__.py": torch})

    def add(self, patch_id, tests=None, *more_edits, file="vllm/sub/one.py", find="0", replace="42", **keys):
        edit = {"file": file, "find": find, "replace": replace}
        write_patch(self.registry, patch_id, edit, *more_edits, **keys)
        if tests is not None:
            write_files(self.registry, {f"{patch_id}/test_it.py": dedent(tests)})
        return self

    def apply(self, *arguments):
        patchkit("apply", "--root", self.root, "--patches", self.registry, *arguments)
        return self

    def test(self, *arguments, **options):
        return patchkit(
            "test", "--json", "--root", self.root, "--patches", self.registry, *arguments, **options
        )


def results(run):
    return {patch["id"]: patch["result"] for patch in run.json["tests"]}


def errors(run):
    return "\n".join(run.json["errors"])


def notes(run):
    return "\n".join(run.json["notes"])
