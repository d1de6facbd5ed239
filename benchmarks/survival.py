"""How often does a real change outlive an upgrade? Run `python -m benchmarks.survival`."""

import argparse
import contextlib
import difflib
import gc
import io
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.survival_cases import draw, judge, merge_file
from patchkit.cli import main as patchkit_main
from tests.support.tiny import tiny_install, tiny_wheel

VERDICTS = ("right", "refused", "elsewhere", "unchanged", "wrong")


def diff_of(case, old, new):
    sides = (text.splitlines(keepends=True) for text in (old, new))
    return "".join(difflib.unified_diff(*sides, f"a/{case.path}", f"b/{case.path}"))


def patchkit(*arguments):
    """The command line, but in this process: starting Python would take longer than the work."""
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        status = patchkit_main([*map(str, arguments)])
    gc.unfreeze()
    gc.enable()
    return status == 0, output.getvalue()


def results(case, folder):
    """For each method: the file that it leaves on the target (None if it refuses), and what it said."""

    def on_target(name, action):
        site = tiny_install(folder / name, {case.path: case.target}, case.target_version)
        succeeded, output = action(site)
        return (site / case.path).read_text(encoding="utf-8") if succeeded else None, output

    def run(*command):
        return lambda site: (
            subprocess.run([*command, diff], cwd=site, capture_output=True).returncode == 0,
            "",
        )

    folder.mkdir(exist_ok=True)
    diff = folder / "change.diff"
    diff.write_text(diff_of(case, case.base, case.changed), encoding="utf-8")
    base = tiny_wheel(folder, {case.path: case.base}, case.base_version)
    registry = ("--patches", folder / "patches")
    imported, output = patchkit("import", diff, "--id", "change", "--vllm", base, "--versions", "", *registry)
    assert imported, output

    # A case is one function of a larger change, so the names that it needs are often missing.
    def apply(site):
        return patchkit("apply", "--root", site, "--skip-link-check", *registry)

    def port(site):
        ported, output = patchkit(
            "port", "change", "--root", site, "--from", base, "--offline", "--skip-link-check", *registry
        )
        return apply(site) if ported else (False, output)

    return {
        "git apply": on_target("git", run("git", "apply")),
        "patch": on_target("patch", run("patch", "-p1", "--forward", "--batch", "-i")),
        "patch -l -F3": on_target("fuzz", run("patch", "-p1", "--forward", "--batch", "-l", "-F3", "-i")),
        "git merge-file": (merge_file(case), ""),
        "patchkit import, apply": on_target("apply", apply),
        "patchkit port, apply": on_target("port", port),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--cases", type=int, default=1200)
    parser.add_argument(
        "--show", action="store_true", help="print each case that patchkit does not get right"
    )
    options = parser.parse_args()
    tallies = {}
    for number, case in enumerate(draw(options.seed, options.cases)):
        with tempfile.TemporaryDirectory() as folder:
            for method, (result, output) in results(case, Path(folder)).items():
                verdict = judge(case, result)
                tallies.setdefault(method, Counter())[verdict] += 1
                if options.show and method.startswith("patchkit") and verdict != "right":
                    print(f"=== {number} {method}: {verdict}", *case[:4], sep=" | ")
                    print(
                        diff_of(case, case.base, case.changed),
                        output,
                        diff_of(case, case.target, result or case.target),
                    )
        gc.collect()
    print(
        f"| seed {options.seed}, {options.cases} cases | {' | '.join(VERDICTS)} | right, against git apply |"
    )
    for method, tally in tallies.items():
        ratio = tally["right"] / tallies["git apply"]["right"]
        print(f"| {method} | {' | '.join(str(tally[verdict]) for verdict in VERDICTS)} | {ratio:.2f}x |")


if __name__ == "__main__":
    main()
