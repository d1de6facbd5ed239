"""vLLM's GDN builder and Triton kernels against the NumPy reference, with every free state slot poisoned."""

import os
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from gdn_batches import DECODE, MAX_ROWS, NEW, PADDING, RESUMED, Row
from gdn_interpreter import interpreted_kernels
from gdn_layer import DEVICE, DTYPE, HEAD_SIZE, HISTORY, Cache, Shape, rounded, run_step
from gdn_reference import Weights, steps
from vllm.triton_utils import HAS_TRITON

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        # vLLM turns Triton off where it has no driver, unless the list of devices is empty on purpose.
        DEVICE == "cpu" and not (HAS_TRITON and os.environ.get("TRITON_INTERPRET") == "1"),
        reason="without a GPU, the kernels need Triton, TRITON_INTERPRET=1 and CUDA_VISIBLE_DEVICES=''",
    ),
]

# Of the largest expected value in the same row's output or state.
TOLERANCE = 0.03
DRAFTS = 3
# Qwen3-Next's heads: one of eight tensor-parallel ranks, and all of them.
SHARD = Shape(key_heads=2, value_heads=4, state_dtype=torch.float32)
WHOLE = Shape(key_heads=16, value_heads=32, state_dtype=DTYPE)


def prompt(tokens, earlier_tokens=0):
    return Row(tokens, earlier_tokens, in_prompt=True)


def speculative(accepted, drafts=DRAFTS):
    return Row(drafts + 1, 19, in_prompt=False, accepted=accepted)


TYPICAL = [*[DECODE] * 12, RESUMED, NEW, prompt(70, 128), NEW, prompt(200)]
BATCHES = {
    "new": [NEW],
    "new-after-decodes": [DECODE, DECODE, NEW],
    "new-before-decodes": [NEW, DECODE, DECODE],  # model runner V2 may order them so
    "new-after-resumed": [DECODE, RESUMED, NEW],
    "new-before-padding": [DECODE, NEW, PADDING, PADDING],
    "new-before-prompt": [DECODE, NEW, prompt(65)],
    "typical": TYPICAL,
    # These pass without the patch too.
    "control-decodes": [DECODE, DECODE, DECODE, PADDING],
    "control-resumed": [DECODE, RESUMED],
    "control-prompts": [prompt(tokens) for tokens in (2, 3, 4, 63, 64, 65)],
    "control-chunks": [DECODE, prompt(2, 1), prompt(65, 64)],
}
SPECULATIVE_BATCHES = {
    "new-without-drafts": [DECODE, NEW],
    "control-drafts": [speculative(1), speculative(DRAFTS + 1), speculative(2), PADDING],
    "control-new-beside-drafts": [speculative(2), speculative(3, drafts=1), DECODE, NEW, prompt(DRAFTS + 1)],
}
LARGEST_BATCHES = {
    "all-new": [NEW] * MAX_ROWS,
    "one-new": [*[DECODE] * (MAX_ROWS - 1), NEW],
    "long-prompt": [DECODE, NEW, prompt(8190)],
}


@pytest.fixture(autouse=True, scope="module")
def kernels():
    with interpreted_kernels() if DEVICE == "cpu" else nullcontext():
        yield


def start_of(row, own_slots, cache):
    """Views of the convolution history and recurrent state that `row` continues from."""
    skipped = max(row.accepted - 1, 0)
    return cache.conv[own_slots[0], skipped : skipped + HISTORY], cache.recurrent[own_slots[skipped]]


def expected_of(row, own_slots, weights, inputs, cache):
    """The row's outputs, its convolution history afterwards, and its recurrent state by slot."""
    history, state = (x if row.earlier_tokens else np.zeros_like(x) for x in start_of(row, own_slots, cache))
    outputs, states = [], {}
    for token, (output, after) in enumerate(steps(weights, *inputs, history, state)):
        outputs.append(output)
        # Any draft may be rejected, so a speculative row keeps what follows each of its tokens.
        states[own_slots[token if row.accepted else 0]] = after
    seen = np.concatenate([history, inputs[0]])
    return np.stack(outputs), seen[1:] if row.accepted else seen[-HISTORY:], states


def check_step(rows, shape=SHARD, drafts=0, poison="nan", seed=0):
    random = np.random.default_rng(seed)

    def noise(*size, scale=1):
        return rounded(random.standard_normal(size, dtype=np.float32) * scale)

    heads, count = shape.value_heads, len(rows) * (drafts + 1) + 3
    # A slow decay, so that a wrong state shows.
    a_log = random.uniform(-5, -1, heads)
    weights = Weights(noise(shape.channels, HISTORY + 1, scale=0.5), a_log, noise(heads))
    free = iter(random.permutation(np.arange(1, count)).tolist())
    slots = [[next(free) if row.tokens else 0 for _ in range(drafts + 1)] for row in rows]
    cache = Cache(noise(count, HISTORY + drafts, shape.channels), noise(count, heads, HEAD_SIZE, HEAD_SIZE))
    if poison == "nan":
        for part in cache:
            part.fill(np.nan)
    for row, own_slots in zip(rows, slots, strict=True):
        if row.earlier_tokens:
            for part in start_of(row, own_slots, cache):
                part[:] = noise(*part.shape, scale=0.25)
    ends = np.cumsum([row.tokens for row in rows])
    inputs = [noise(ends[-1], width) for width in (shape.channels, heads, heads)]

    outputs, after = run_step(shape, weights, rows, slots, inputs, cache)

    faults, written = [], Cache({0}, {0})  # the null block may be written
    for index, (row, own_slots, end) in enumerate(zip(rows, slots, ends, strict=True)):
        if row == PADDING:
            continue
        span = slice(end - row.tokens, end)
        output, history, states = expected_of(row, own_slots, weights, [x[span] for x in inputs], cache)
        written.conv.add(own_slots[0])
        written.recurrent.update(states)
        peak = max(np.abs(state).max() for state in states.values())
        # An output can cancel to almost nothing, while its rounding error goes with the state it came from.
        output_peak = max(np.abs(output).max(), peak / np.sqrt(HEAD_SIZE))
        for name, actual, expected, limit in [
            ("output", outputs[span], output, TOLERANCE * output_peak),
            ("convolution state", after.conv[own_slots[0], : len(history)], history, 0),
            *(("recurrent state", after.recurrent[slot], states[slot], TOLERANCE * peak) for slot in states),
        ]:
            error = np.abs(actual - expected).max()
            if not error <= limit:
                faults.append(f"row {index}, {row}: its {name} is off by {error:.3g} (limit {limit:.3g})")
    for name, old, new, own in zip(Cache._fields, cache, after, written, strict=True):
        changed = [s for s in range(count) if s not in own and not np.array_equal(old[s], new[s], True)]
        faults += [f"{name} state of slot {slot} changed, which no row should write" for slot in changed]
    assert not faults, "\n".join(faults[:12])


@pytest.mark.parametrize("poison", ["nan", "leftovers"])
@pytest.mark.parametrize("batch", BATCHES)
def test_batch(batch, poison):
    check_step(BATCHES[batch], poison=poison)


@pytest.mark.parametrize("batch", SPECULATIVE_BATCHES)
def test_batch_with_speculative_decoding(batch):
    check_step(SPECULATIVE_BATCHES[batch], drafts=DRAFTS)


@pytest.mark.parametrize("batch", LARGEST_BATCHES)
def test_largest_batch(batch):
    check_step(LARGEST_BATCHES[batch])


def test_all_heads_with_a_16_bit_state():
    check_step(TYPICAL, shape=WHOLE)


@pytest.mark.parametrize("seed", range(12))
def test_random_batch(seed):
    random = np.random.default_rng(seed)
    drafts = DRAFTS if seed % 3 == 2 else 0

    def some(make):
        return [make() for _ in range(random.integers(4))]

    rows = [
        *some(lambda: speculative(int(random.integers(1, DRAFTS + 2))) if drafts else DECODE),
        *some(lambda: DECODE),
        *some(lambda: prompt(1, int(random.integers(1, 200)))),
        NEW,
        *some(lambda: prompt(int(random.integers(1, 200)), int(random.choice([0, 1, 64])))),
        *some(lambda: NEW),
        *some(lambda: PADDING),
    ]
    check_step(rows, drafts=drafts, seed=seed)
