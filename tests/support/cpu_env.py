"""An interpreter that can import vLLM's Python code without a GPU. vLLM itself comes from `PYTHONPATH`."""

import hashlib
import subprocess
import sys
from pathlib import Path

from tests.support.releases import cached

REQUIREMENTS = Path(__file__).with_name("cpu-requirements.txt")


def cpu_python():
    def build(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin" / "python", "-m", "pip", "install", "-q"]
        subprocess.run([*pip, "-r", REQUIREMENTS], check=True)
        # Its declared needs include Triton, which vLLM would then try to start.
        subprocess.run([*pip, "--no-deps", "xgrammar"], check=True)

    key = hashlib.sha256(REQUIREMENTS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    return cached(f"cpu-env-{key}", build) / "bin" / "python"
