"""The platform that an install was built for. Read from its files: an image build has no GPU to ask."""

import re
from collections.abc import Iterable
from pathlib import Path

from patchkit.target.package import Package, name_of, text_of

_LOCAL_LABELS = {"rocm": "rocm", r"cu\d": "cuda", r"nv\d": "cuda", "cpu": "cpu", "xpu": "xpu", "tpu": "tpu"}


def detect_platform(vllm: Package, search_path: Iterable[Path]) -> str:
    """Empty if nothing tells."""
    # Some builds say it in the distribution's name, as vllm-tpu does.
    name = name_of(vllm.dist_info) if vllm.dist_info else ""
    label = f"{vllm.version.partition('+')[2]}.{name.partition('-')[2]}"
    for sign, platform in _LOCAL_LABELS.items():
        if re.search(rf"(^|\.){sign}", label):
            return platform
    if any((vllm.root / "vllm").glob("_rocm_C*.so")):
        return "rocm"
    metadata = text_of(vllm.dist_info / "METADATA") if vllm.dist_info else ""
    needs_cuda = re.search(r"^Requires-Dist: *(flashinfer|nvidia)[^;\n]*$", metadata, re.MULTILINE)
    # Only a CUDA build adds FlashAttention's binaries and CuTe kernels to this folder.
    flash_attention = vllm.root / "vllm/vllm_flash_attn"
    if needs_cuda or any(flash_attention.glob("_vllm_fa*.so")) or (flash_attention / "cute").is_dir():
        return "cuda"
    torch = next(filter(None, (text_of(folder / "torch/version.py") for folder in search_path)), "")
    for key, platform in (("hip", "rocm"), ("cuda", "cuda"), ("xpu", "xpu")):
        if re.search(rf"^{key}\b.*= *['\"]", torch, re.MULTILINE):
            return platform
    return "cpu" if torch else ""
