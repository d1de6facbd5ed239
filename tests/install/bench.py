"""A small site-packages with a registry, and the checks that hold for any install."""

import base64
import csv
import hashlib
import os
import shutil

from tests.install.forked import forked
from tests.support.cli import contents, write_patch
from tests.support.tiny import tiny_install

FILES = {
    "vllm/a.py": "def f():\n    return 1\n\n\ndef g():\n    return 10\n",
    "vllm/sub/__init__.py": "",
    "vllm/sub/b.py": "B = 2\n",
    "vllm/old.py": "OLD = 3\n",
    "vllm/moving.py": "MOVING = 4\n",
}
OTHER_FILES = {"other/k.py": "K = 5\n"}


def replace(file, find, new, **keys):
    return {"file": file, "find": find, "replace": new, **keys}


FIX_F = replace("vllm/a.py", "return 1", "return 100")
FIX_G = replace("vllm/a.py", "return 10", "return 1000")
FIX_B = replace("vllm/sub/b.py", "B = 2", "B = 200")
FIX_K = replace("other/k.py", "K = 5", "K = 500")
CREATE = {"file": "vllm/new/deep/c.py", "create": "C = 6\n"}
DELETE = {"file": "vllm/old.py", "delete": hashlib.sha256(FILES["vllm/old.py"].encode()).hexdigest()}
RENAME = {"file": "vllm/moving.py", "rename-to": "vllm/sub/moved.py"}
EVERY_KIND = (FIX_F, FIX_B, CREATE, DELETE, RENAME)


class Bench:
    def __init__(self, folder, version="0.29.0", files=FILES):
        self.root = tiny_install(folder / "site", files, version)
        self.registry = folder / "patches"
        self.registry.mkdir()
        self.state = self.root / f"vllm-{version}.dist-info/patchkit"

    def patch(self, patch_id, *edits, **keys):
        write_patch(self.registry, patch_id, *edits, **keys)

    def add_other(self, version="1.0"):
        tiny_install(self.root, OTHER_FILES, version, "other")

    def as_checkout(self):
        shutil.rmtree(self.state.parent)
        self.state = self.root / ".patchkit"
        self.write("vllm/_version.py", "__version__ = version = '0.29.0'\n")

    def bare(self, command, *options, **keys):
        """With no registry."""
        return forked(command, "--root", self.root, "--json", *options, **keys)

    def run(self, command, *options, **keys):
        return self.bare(command, "--patches", self.registry, *options, **keys)

    def refuses(self, command, *options, expect=1):
        """Checks that nothing at all was written."""
        before = identities(self.root)
        run = self.bare if command in ("revert", "status") else self.run
        result = run(command, *options, expect=expect)
        assert identities(self.root) == before
        return result

    def gate(self, expect=0):
        return self.bare("verify", "--applied", expect=expect)

    def text(self, path):
        return (self.root / path).read_text()

    def write(self, path, text):
        (self.root / path).write_text(text)

    def contents(self):
        return contents(self.root)

    def reset_to(self, saved):
        shutil.rmtree(self.root)
        self.root.mkdir()
        for name, (data, mode) in sorted(saved.items()):
            path = self.root / name
            path.mkdir() if data is None else path.write_bytes(data)
            path.chmod(mode)


def identities(root):
    """Differs after any write, even of the same bytes or of a file that is gone again."""
    paths = [root, *root.rglob("*")]
    return {path: (info.st_ino, info.st_mtime_ns, info.st_size) for path in paths if (info := path.lstat())}


def recorded(root):
    """The rows of every RECORD, by path."""
    records = root.glob("*.dist-info/RECORD")
    return {row[0]: row[1:] for file in records for row in csv.reader(file.read_text().splitlines())}


def unlisted(root, tops="*"):
    """The files that an installer would leave behind."""
    files = {str(path.relative_to(root)) for path in root.glob(f"{tops}/**/*") if not path.is_dir()}
    return {path for path in files - recorded(root).keys() if "__pycache__" not in path}


def check_record(root, tops="*"):
    """Every file is listed, with its true hash and size."""
    assert not unlisted(root, tops)
    for path, (digest, size) in recorded(root).items():
        assert not path.endswith(".patchkit-tmp")
        if not path.endswith(("/RECORD", ".pyc")) and (digest or os.path.exists(root / path)):
            data = (root / path).read_bytes()
            true = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            assert (digest, size) == (f"sha256={true}", str(len(data))), path
