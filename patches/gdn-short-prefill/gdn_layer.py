"""The core of vLLM's Qwen GDN layer (convolution and gated delta rule), without a model around it."""

import os
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from gdn_batches import make_batch, make_builder
from gdn_reference import Weights
from vllm import envs
from vllm.forward_context import override_forward_context
from vllm.model_executor.layers.mamba.gdn import qwen_gdn_linear_attn as qwen
from vllm.model_executor.layers.mamba.mamba_utils import is_conv_state_dim_first

DEVICE = os.environ.get("PATCHKIT_TEST_DEVICE") or "cuda"  # torch calls a ROCm device "cuda" too
# Triton's interpreter computes with NumPy, which has no bfloat16.
DTYPE = torch.float16 if DEVICE == "cpu" else torch.bfloat16
HEAD_SIZE = 128
HISTORY = 3  # the convolution's width, less one


class Shape(NamedTuple):
    key_heads: int
    value_heads: int
    state_dtype: torch.dtype

    @property
    def channels(self):
        return (2 * self.key_heads + self.value_heads) * HEAD_SIZE


class Cache(NamedTuple):
    conv: np.ndarray  # (slots, HISTORY + drafts, channels)
    recurrent: np.ndarray  # (slots, value heads, value size, key size)


def rounded(array):
    """`array` as the device will hold it, so that the reference starts from the same numbers."""
    return to_numpy(torch.from_numpy(array).to(DTYPE))


def to_numpy(tensor):
    return tensor.float().cpu().numpy()


def to_device(array, dtype=DTYPE):
    return torch.tensor(array).to(DEVICE, dtype)


def make_layer(shape: Shape, weights: Weights):
    # Its constructor wants a process group and builds the projections, which hold no state.
    layer = qwen.QwenGatedDeltaNetAttention.__new__(qwen.QwenGatedDeltaNetAttention)
    vars(layer).update(
        A_log=to_device(weights.a_log, torch.float32),
        activation="silu",
        chunk_gated_delta_rule=qwen.fla_chunk_gated_delta_rule,
        conv1d=SimpleNamespace(weight=to_device(weights.conv[:, None]), bias=None),
        dt_bias=to_device(weights.dt_bias),
        enable_packed_recurrent_decode=envs.VLLM_ENABLE_FLA_PACKED_RECURRENT_DECODE,
        head_k_dim=HEAD_SIZE,
        head_v_dim=HEAD_SIZE,
        key_dim=shape.key_heads * HEAD_SIZE,
        num_k_heads=shape.key_heads,
        num_v_heads=shape.value_heads,
        prefix="gdn",
        tp_size=1,
        value_dim=shape.value_heads * HEAD_SIZE,
    )
    return layer


def build_metadata(rows, slots):
    drafts = len(slots[0]) - 1
    speculation = {}
    if drafts:
        speculation = {
            "num_accepted_tokens": to_device([row.accepted or 1 for row in rows], torch.int32),
            "num_decode_draft_tokens_cpu": torch.tensor([r.tokens - 1 if r.accepted else -1 for r in rows]),
        }
    return make_builder(DEVICE, drafts).build(0, make_batch(rows, slots, DEVICE), **speculation)


def run_step(shape, weights, rows, slots, inputs, cache):
    """One step through vLLM's builder and kernels: the outputs, and the cache afterwards."""
    metadata = build_metadata(rows, slots)
    conv, recurrent = to_device(cache.conv), to_device(cache.recurrent, shape.state_dtype)
    layer = make_layer(shape, weights)
    if is_conv_state_dim_first():
        layer.kv_cache = (conv.mT.contiguous(), recurrent)
        conv = layer.kv_cache[0].mT
    else:
        layer.kv_cache = (conv, recurrent)
    padding = metadata.num_actual_tokens - len(inputs[0])
    qkv, a, b = (to_device(np.pad(array, [(0, padding), (0, 0)])) for array in inputs)
    outputs = qkv.new_zeros(len(qkv), shape.value_heads, HEAD_SIZE)
    with override_forward_context(SimpleNamespace(attn_metadata={layer.prefix: metadata})):
        layer._forward_core(mixed_qkv=qkv, b=b, a=a, core_attn_out=outputs)
    return to_numpy(outputs), Cache(to_numpy(conv), to_numpy(recurrent))
