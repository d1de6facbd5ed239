"""What it takes to run vLLM's GDN kernels, as they are, in Triton's interpreter on a CPU."""

import sys
from contextlib import ExitStack, contextmanager
from importlib import util
from unittest import mock

from vllm.model_executor.layers.mamba.gdn import qwen_gdn_linear_attn as qwen
from vllm.platforms import current_platform
from vllm.third_party.flash_linear_attention.ops import chunk_delta_h
from vllm.triton_utils import tl


class GridOnACopy:
    """A kernel whose grid function writes to its arguments, which only the interpreter would pass on."""

    def __init__(self, kernel):
        self.kernel = kernel

    def __getitem__(self, grid):
        return self.kernel[lambda arguments: grid(dict(arguments))]


class LoopIndex(int):
    """Compiled, a loop's index is a tensor, which can be cast. In the interpreter it is a plain int."""

    def to(self, _dtype):
        return int(self)


def loop(*bounds):
    return map(LoopIndex, range(*bounds))


def triton_convolution():
    # On a CPU this module ends by swapping its Triton kernels for others, so load a copy that does not.
    spec = util.find_spec("vllm.model_executor.layers.mamba.ops.causal_conv1d")
    module = util.module_from_spec(spec)
    with mock.patch.object(type(current_platform), "is_cpu", return_value=False):
        spec.loader.exec_module(module)
    module._causal_conv1d_fwd_kernel = GridOnACopy(module._causal_conv1d_fwd_kernel)
    return module


@contextmanager
def interpreted_kernels():
    convolution = triton_convolution()
    with ExitStack() as stack:
        for name in ("causal_conv1d_fn", "causal_conv1d_update"):
            stack.enter_context(mock.patch.object(qwen, name, getattr(convolution, name)))
        # The interpreter replaces `tl.exp` for each launch, which an alias made at import misses.
        for name, module in list(sys.modules.items()):
            if ".flash_linear_attention." in name and getattr(module, "exp", None) is tl.exp:
                stack.enter_context(mock.patch.object(module, "exp", lambda x: tl.exp(x)))
        stack.enter_context(mock.patch.object(chunk_delta_h, "range", loop, create=True))
        # There is no GPU to time launch configurations on, and any will do.
        stack.enter_context(mock.patch("triton.runtime.autotuner.Autotuner._bench", return_value=[0.0]))
        yield
