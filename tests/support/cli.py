"""Run patchkit as users do, and make the folders that it works on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import tomlkit

REPOSITORY = Path(__file__).resolve().parents[2]


class Result(subprocess.CompletedProcess):
    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def verdicts(self):
        """By patch id, for a run with --json on one target."""
        [target] = self.json["targets"]
        return {patch["id"]: patch for patch in target["patches"]}

    @property
    def states(self):
        return {patch_id: verdict["state"] for patch_id, verdict in self.verdicts.items()}


def patchkit(*arguments, expect=0, env=None, **options):
    """Runs the command. Fails the test on another exit status than `expect`, or on a traceback."""
    command = [sys.executable, "-m", "patchkit", *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **(env or {})}, **options
    )
    result = Result(done.args, done.returncode, done.stdout, done.stderr)
    assert "Traceback" not in result.stderr, result.output
    assert expect is None or result.returncode == expect, result.output
    return result


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def write_patch(registry, patch_id, *edits, **keys):
    """`edits` are tables; in `keys`, `fixed_in` stands for `fixed-in`."""
    table = {
        "summary": patch_id,
        **{key.replace("_", "-"): value for key, value in keys.items()},
        "edit": list(edits),
    }
    return write_files(registry, {f"{patch_id}/patch.toml": tomlkit.dumps(table)})


def contents(root):
    """Every file's bytes and mode, and every folder, by relative path."""
    return {
        str(path.relative_to(root)): (path.read_bytes() if path.is_file() else None, path.stat().st_mode)
        for path in root.rglob("*")
    }
