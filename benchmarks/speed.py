"""patchkit beside anchor scripts and `git apply`, then every command at three sizes.

Run `python -m benchmarks.speed [race] [scale]`. All checks are on, and every command is a new process.
"""

import compileall
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.workloads import diff_of_lines, edits_in, write_patches, write_scripts
from tests.support.cli import REPOSITORY
from tests.support.releases import copy_of, slim_wheel, tree

VERSION = "0.30.0"
LARGEST = "vllm/v1/worker/gpu_model_runner.py"
PATCHKIT = [sys.executable, "-m", "patchkit"]
ROUNDS = 5


def measure(*command, cwd=None):
    """Seconds, and peak memory in MB."""
    with tempfile.TemporaryFile() as output:
        # Through a small process, or the peak would count the memory inherited from this one.
        timed = [sys.executable, "-S", Path(__file__).with_name("peak_memory.py"), *map(str, command)]
        done = subprocess.run(timed, stdout=subprocess.PIPE, stderr=output, cwd=cwd)
        output.seek(0)
        assert done.returncode == 0, output.read().decode()[-2000:]
    return tuple(map(float, done.stdout.split()))


def race(folder):
    site, patches = copy_of(VERSION, folder / "site"), folder / "patches"
    edits = edits_in(tree(VERSION), files=50, per_file=2)
    write_patches(patches, edits)
    scripts = write_scripts(folder / "scripts", edits, site)
    apply = [*PATCHKIT, "apply", "--root", site, "--patches", patches]
    diff = folder / "all.diff"
    diff.write_bytes(subprocess.run([*PATCHKIT, "diff", *apply[4:]], capture_output=True, check=True).stdout)

    def run_scripts():
        return measure("sh", "-ec", 'for script; do "$0" "$script"; done', sys.executable, *scripts)[0]

    def restore():
        for edit in edits:
            shutil.copyfile(tree(VERSION) / edit.file, site / edit.file)

    times = {name: [] for name in ("patchkit", "patchkit again", "scripts", "scripts again", "git apply")}
    for _ in range(ROUNDS):
        times["patchkit"].append(measure(*apply)[0])
        times["patchkit again"].append(measure(*apply)[0])
        measure(*PATCHKIT, "revert", "--root", site)
        times["scripts"].append(run_scripts())
        times["scripts again"].append(run_scripts())
        restore()
        times["git apply"].append(measure("git", "apply", diff, cwd=site)[0])
        restore()
    median = {name: statistics.median(each) for name, each in times.items()}
    lines = sum((site / file).read_bytes().count(b"\n") for file in {edit.file for edit in edits})
    print(f"100 patches over 50 files of {lines:,} lines; median of {ROUNDS}")
    for name, seconds in median.items():
        rival = name.replace("patchkit", "scripts")
        print(f"| {name} | {seconds:.3f} s |", f"{median[rival] / seconds:.1f}x |" if rival != name else "|")


def scale(folder):
    site = copy_of(VERSION, folder / "site")
    loads = {
        "1 patch": edits_in(tree(VERSION), files=1, per_file=1),
        "100 patches": edits_in(tree(VERSION), files=50, per_file=2),
        "1,000 patches": edits_in(tree(VERSION), files=500, per_file=2),
        "50 edits, largest file": edits_in(tree(VERSION), only=LARGEST, per_file=50),
    }
    rows = {}
    for number, edits in enumerate(loads.values()):
        patches = ("--patches", write_patches(folder / f"patches-{number}", edits))
        target = ("--root", site)
        commands = {
            "list": ("list", *target, *patches),
            "show": ("show", "p0000", *patches),
            "verify": ("verify", *target, *patches),
            "verify --vllm WHEEL": ("verify", "--vllm", slim_wheel(VERSION), *patches),
            "diff": ("diff", *target, *patches),
            "apply": ("apply", *target, *patches),
            "apply again": ("apply", *target, *patches),
            "status": ("status", *target),
            "verify --applied": ("verify", "--applied", *target),
            "port --all": ("port", "--all", *target, *patches),
            "diff --local": ("diff", "--local", *target),
            "revert": ("revert", *target),
        }
        for name, arguments in commands.items():
            rows.setdefault(name, []).append("{:.2f} s, {:.0f} MB".format(*measure(*PATCHKIT, *arguments)))
    print(f"| command | {' | '.join(loads)} |")
    for name, cells in rows.items():
        print(f"| `{name}` | {' | '.join(cells)} |")
    print("--help: {:.2f} s, {:.0f} MB".format(*measure(*PATCHKIT, "--help")))

    for lines in (50, 500, 5000):
        diff, patches = folder / f"{lines}.diff", ("--patches", folder / f"imported-{lines}")
        diff.write_text(diff_of_lines(tree(VERSION), tree("0.31.0"), lines), encoding="utf-8")
        commands = {"import": ("import", diff, "--id", "big", "--root", site, *patches)}
        commands["its verify"] = ("verify", "--root", site, "--skip-link-check", *patches)
        figures = {name: measure(*PATCHKIT, *arguments) for name, arguments in commands.items()}
        subprocess.run(["git", "apply", diff], cwd=site, check=True, capture_output=True)
        figures["new"] = measure(
            *PATCHKIT, "new", "edited", "--root", site, "--from", slim_wheel(VERSION), *patches
        )
        subprocess.run(["git", "apply", "-R", diff], cwd=site, check=True, capture_output=True)
        print(
            f"a diff of {lines} lines:",
            *("{}: {:.2f} s, {:.0f} MB;".format(n, *f) for n, f in figures.items()),
        )


def main():
    compileall.compile_dir(REPOSITORY / "patchkit", quiet=1)  # As an install has it.
    for part in sys.argv[1:] or ("race", "scale"):
        with tempfile.TemporaryDirectory() as folder:
            {"race": race, "scale": scale}[part](Path(folder))


if __name__ == "__main__":
    main()
