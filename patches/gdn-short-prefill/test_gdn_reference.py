"""The kernel tests' NumPy reference agrees with transformers' Gated DeltaNet layer."""

import inspect
from itertools import pairwise

import numpy as np
import pytest
import torch
from gdn_reference import Weights, steps
from transformers.models.qwen3_next import modeling_qwen3_next as qwen

CONFIG = qwen.Qwen3NextConfig(
    hidden_size=32,
    linear_num_key_heads=2,
    linear_num_value_heads=4,
    linear_key_head_dim=16,
    linear_value_head_dim=24,
)


@pytest.mark.parametrize("cuts", [(0, 1), (0, 150), (0, 1, 2, 70, 71, 150)], ids=str)
def test_reference_agrees_with_transformers(cuts, monkeypatch):
    """transformers takes the sequence whole; the reference carries its state over each cut."""
    for name in ("causal_conv1d_fn", "torch_chunk_gated_delta_rule"):
        if function := getattr(qwen, name, None):  # its own code, not a GPU package that is installed
            monkeypatch.setattr(qwen, name, inspect.unwrap(function))
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        layer = qwen.Qwen3NextGatedDeltaNet(CONFIG, layer_idx=0).requires_grad_(False)
        layer.A_log.uniform_(-4, 0)  # a long memory, so that a wrong state shows
        layer.dt_bias.normal_()
        hidden = torch.randn(1, cuts[-1], CONFIG.hidden_size)
    core_outputs = []
    layer.norm.register_forward_pre_hook(lambda _, inputs: core_outputs.append(inputs[0]))
    layer(hidden)

    *qkv, _, b, a = layer.fix_query_key_value_ordering(layer.in_proj_qkvz(hidden), layer.in_proj_ba(hidden))
    qkv = torch.cat([part[0].flatten(1) for part in qkv], dim=1).numpy()
    weights = Weights(layer.conv1d.weight[:, 0].numpy(), layer.A_log.numpy(), layer.dt_bias.numpy())
    history = np.zeros((CONFIG.linear_conv_kernel_dim - 1, qkv.shape[1]))
    state = np.zeros((layer.num_v_heads, layer.head_v_dim, layer.head_k_dim))
    outputs = []
    for start, stop in pairwise(cuts):
        part = [x[start:stop] for x in (qkv, a[0].numpy(), b[0].numpy())]
        results = list(steps(weights, *part, history, state))
        outputs += [output for output, _ in results]
        history, state = np.concatenate([history, part[0]])[-len(history) :], results[-1][1]

    np.testing.assert_allclose(np.concatenate(outputs), core_outputs[0].numpy(), rtol=1e-4, atol=1e-6)
