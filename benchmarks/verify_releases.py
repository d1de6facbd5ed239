"""A cold `patchkit verify` of the built-in patches on 11 releases, against pip download and unzip.

Both use the index that pip is set up for, from an empty cache, and bytes are counted for both alike: all
that the process reads from HTTP connections, headers included. Needs 3 GB of temporary space.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.releases import RELEASES

# Runs a console script, and writes to the file $BYTES_FILE how many bytes it received.
COUNTED = """
import atexit, importlib, os, pathlib, socket, sys
sizes, readinto = [], socket.SocketIO.readinto
def counting(self, buffer):
    sizes.append(size := readinto(self, buffer) or 0)
    return size
socket.SocketIO.readinto = counting
atexit.register(lambda: pathlib.Path(os.environ["BYTES_FILE"]).write_text(str(sum(sizes))))
sys.exit(importlib.import_module(sys.argv.pop(1)).main())
"""


@dataclass
class Cost:
    seconds: float = 0
    received: int = 0

    def __add__(self, other):
        return Cost(self.seconds + other.seconds, self.received + other.received)


def run(scratch, module, *arguments):
    env = {**os.environ, "XDG_CACHE_HOME": str(scratch / "cache"), "BYTES_FILE": str(scratch / "bytes")}
    start = time.perf_counter()
    result = subprocess.run([sys.executable, "-c", COUNTED, module, *arguments], env=env, capture_output=True)
    return Cost(time.perf_counter() - start, int((scratch / "bytes").read_text())), result


def verify(scratch):
    cost, result = run(scratch, "patchkit.cli", "verify", "--json", *(f"--vllm={v}" for v in RELEASES))
    if result.returncode not in (0, 1) or not result.stdout:
        sys.exit(result.stderr.decode())
    targets = json.loads(result.stdout)["targets"]
    if [target["version"] for target in targets] != RELEASES:
        sys.exit("verify did not report on every release")
    return cost, targets


def download_and_unzip(scratch, version):
    folder = scratch / version
    options = ["--no-deps", "--no-cache-dir", "--only-binary=:all:", "--python-version=3.12", f"-d{folder}"]
    download, result = run(scratch, "pip._internal.cli.main", "download", "-q", *options, f"vllm=={version}")
    if result.returncode:
        sys.exit(result.stderr.decode())
    [wheel] = folder.glob("*.whl")
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, folder], check=True)
    unzip = Cost(time.perf_counter() - start)
    shutil.rmtree(folder)
    return download, unzip


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cold, verdicts = verify(scratch)
        warm, warm_verdicts = verify(scratch)
        if warm_verdicts != verdicts:
            sys.exit("the warm run's verdicts differ from the cold run's")
        costs = [download_and_unzip(scratch, version) for version in RELEASES]
    download, unzip = (sum(column, Cost()) for column in zip(*costs, strict=True))
    baseline = download + unzip

    print(f"{len(verdicts[0]['patches'])} patches on {len(RELEASES)} releases, {os.cpu_count()} cores")
    rows = {"verify, cold": cold, "verify, warm": warm, "pip download": download, "... and unzip": baseline}
    for label, cost in rows.items():
        print(f"{label:14} {cost.seconds:8.2f} s {cost.received:15,} bytes")
    print(
        f"A cold verify is {baseline.seconds / cold.seconds:.1f}x faster than pip download and unzip, "
        f"with {baseline.received / cold.received:.0f}x fewer bytes."
    )


if __name__ == "__main__":
    main()
