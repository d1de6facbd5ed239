"""The core of a Gated DeltaNet layer in plain NumPy, one token at a time."""

from typing import NamedTuple

import numpy as np


class Weights(NamedTuple):
    conv: np.ndarray  # (channels, width); the channels are all queries, then all keys, then all values
    a_log: np.ndarray  # (value heads,)
    dt_bias: np.ndarray  # (value heads,)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def unit_length(x):
    return x / np.sqrt((x * x).sum(-1, keepdims=True) + 1e-6)


def steps(weights, qkv, a, b, history, state):
    """Yield each token's output (value heads, value size) and the recurrent state after it.

    `qkv` is (tokens, channels), and `history` is the `width - 1` rows of it that came before. `a` and `b`
    are (tokens, value heads). `state` is (value heads, value size, key size).
    """
    heads, value_size, key_size = state.shape
    channels, width = weights.conv.shape
    key_channels = (channels - heads * value_size) // 2
    heads_per_key = heads * key_size // key_channels
    inputs = np.concatenate([history, qkv]).astype(np.float64)
    for token in range(len(qkv)):
        mixed = (inputs[token : token + width] * weights.conv.T).sum(0)
        query, key, value = np.split(mixed * sigmoid(mixed), [key_channels, 2 * key_channels])
        query, key = (unit_length(x.reshape(-1, key_size)).repeat(heads_per_key, 0) for x in (query, key))
        decay = np.exp(-np.exp(weights.a_log) * np.logaddexp(0, a[token] + weights.dt_bias))
        state = state * decay[:, None, None]
        surprise = value.reshape(heads, value_size) - np.einsum("hvk,hk->hv", state, key)
        state = state + np.einsum("h,hv,hk->hvk", sigmoid(b[token]), surprise, key)
        yield np.einsum("hvk,hk->hv", state, query) / np.sqrt(key_size), state
