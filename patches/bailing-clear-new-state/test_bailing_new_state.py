"""Which state slots Bailing linear attention clears before a step, by its real builder and clearing code."""

from itertools import accumulate
from types import SimpleNamespace

import pytest
import torch
from vllm.config import CompilationConfig, CUDAGraphMode
from vllm.model_executor.layers.mamba.linear.bailing_linear_attn import (
    clear_linear_attention_cache_for_new_sequences,
)
from vllm.v1.attention.backend import CommonAttentionMetadata
from vllm.v1.attention.backends.linear_attn import BailingLinearAttentionMetadataBuilder
from vllm.v1.kv_cache_interface import MambaSpec

MAX_ROWS = 8
DRAFTS = 2
# A row: (tokens in this step, earlier tokens, whether it is in its prompt).
DECODE = (1, 19, False)
CHECKS_DRAFTS = (DRAFTS + 1, 19, False)
NEW = (1, 0, True)
RESUMED = (1, 64, True)
LONG_NEW = (5, 0, True)
PADDING = (0, 0, False)
DUMMY = (1, 0, False)

graph_modes = pytest.mark.parametrize("graphs", [CUDAGraphMode.NONE, CUDAGraphMode.FULL_DECODE_ONLY])


def make_builder(graphs=CUDAGraphMode.FULL_DECODE_ONLY, drafts=0):
    config = SimpleNamespace(
        cache_config=SimpleNamespace(
            enable_prefix_caching=False, mamba_cache_mode="none", use_replayssm=False
        ),
        compilation_config=CompilationConfig(cudagraph_mode=graphs),
        num_spec_tokens_for_verification=drafts,
        num_speculative_tokens=drafts,
        parallel_config=SimpleNamespace(decode_context_parallel_size=1),
        scheduler_config=SimpleNamespace(max_num_seqs=MAX_ROWS),
        speculative_config=SimpleNamespace(
            max_num_new_slots_for_drafting=0, num_speculative_tokens=drafts, parallel_drafting=False
        ),
    )
    spec = MambaSpec(block_size=1024, shapes=((1,),), dtypes=(torch.float32,))
    return BailingLinearAttentionMetadataBuilder(spec, ["linear"], config, torch.device("cpu"))


def slots_of(row):
    return [10 * (row + 1) + position for position in range(DRAFTS + 1)]


def make_batch(rows):
    tokens, earlier, in_prompt = zip(*rows, strict=True)
    starts = torch.tensor([0, *accumulate(tokens)], dtype=torch.int32)
    lengths = (torch.tensor(tokens) + torch.tensor(earlier)).int()
    padded_tokens = sum(tokens) + rows.count(PADDING)
    return CommonAttentionMetadata(
        query_start_loc=starts.clone(),
        query_start_loc_cpu=starts,
        seq_lens=lengths.clone(),
        seq_lens_cpu_upper_bound=lengths,
        num_reqs=len(rows),
        num_actual_tokens=padded_tokens,
        max_query_len=max(tokens),
        max_seq_len=int(lengths.max()),
        block_table_tensor=torch.tensor([slots_of(row) for row in range(len(rows))], dtype=torch.int32),
        slot_mapping=torch.arange(padded_tokens),
        is_prefilling=torch.tensor(in_prompt),
    )


def cleared_slots(metadata):
    used_cache = torch.ones(10 * MAX_ROWS, 2, 2)
    clear_linear_attention_cache_for_new_sequences(used_cache, metadata.state_indices_tensor, metadata)
    return [slot for slot, state in enumerate(used_cache) if not state.any()]


@graph_modes
@pytest.mark.parametrize(
    ("rows", "slots"),
    [
        ([NEW], [10]),
        ([DECODE, RESUMED, NEW], [30]),
        ([NEW, DECODE, NEW, PADDING], [10, 30]),
        ([DECODE, NEW, LONG_NEW], [20, 30]),
    ],
)
def test_new_requests_start_from_zero(rows, slots, graphs):
    assert cleared_slots(make_builder(graphs).build(0, make_batch(rows))) == slots


def test_new_request_starts_from_zero_beside_drafts():
    batch = make_batch([CHECKS_DRAFTS, NEW])
    accepted = torch.tensor([2, 1], dtype=torch.int32)
    assert cleared_slots(make_builder(drafts=DRAFTS).build(0, batch, num_accepted_tokens=accepted)) == [20]


@graph_modes
@pytest.mark.parametrize(
    ("rows", "slots"),
    [([DECODE, DECODE], []), ([DECODE, RESUMED, PADDING], []), ([DECODE, RESUMED, LONG_NEW], [30])],
)
def test_running_requests_keep_their_state(rows, slots, graphs):
    assert cleared_slots(make_builder(graphs).build(0, make_batch(rows))) == slots


def test_every_row_takes_the_same_kernels_as_before():
    metadata = make_builder().build(0, make_batch([NEW, DECODE, LONG_NEW]))
    assert (metadata.num_decodes, metadata.num_prefills) == (2, 1)


def test_no_clearing_is_captured_in_a_graph():
    assert cleared_slots(make_builder().build_for_cudagraph_capture(make_batch([DUMMY, DUMMY]))) == []


def test_batch_without_flags():
    batch = make_batch([DECODE, DECODE]).replace(is_prefilling=None)
    assert cleared_slots(make_builder().build(0, batch)) == []
