"""Which rows vLLM's Mamba2 metadata builder gives to the decode kernels, which can take drafts back."""

from itertools import accumulate
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import torch
from vllm.config import CompilationConfig, CUDAGraphMode
from vllm.v1.attention.backend import CommonAttentionMetadata
from vllm.v1.attention.backends.mamba2_attn import Mamba2AttentionMetadataBuilder
from vllm.v1.kv_cache_interface import MambaSpec

DRAFTS = 3
STEP = DRAFTS + 1


class Row(NamedTuple):
    tokens: int
    earlier_tokens: int
    in_prompt: bool
    drafts: int = -1  # the runners' mark for a row that checks none


DECODE = Row(STEP, 19, False, DRAFTS)
PADDED_TAIL = Row(STEP, 64, True, DRAFTS)
TAIL = Row(1, 64, True)
CHUNK = Row(STEP, 64, True)
NEW = Row(STEP, 0, True)
PADDED_NEW = Row(STEP, 0, True, DRAFTS)
GRAPH_PADDING = Row(0, 0, False)


def make_builder():
    config = SimpleNamespace(
        cache_config=SimpleNamespace(mamba_cache_mode="none", replayssm_buffer_len=16, use_replayssm=False),
        compilation_config=CompilationConfig(cudagraph_mode=CUDAGraphMode.FULL_DECODE_ONLY),
        model_config=SimpleNamespace(get_mamba_chunk_size=lambda: 128),
        num_speculative_tokens=DRAFTS,
        parallel_config=SimpleNamespace(decode_context_parallel_size=1),
        scheduler_config=SimpleNamespace(max_num_seqs=8),
        speculative_config=SimpleNamespace(num_speculative_tokens=DRAFTS, parallel_drafting=False),
    )
    spec = MambaSpec(block_size=1024, shapes=((1,),), dtypes=(torch.float32,), num_speculative_blocks=DRAFTS)
    return Mamba2AttentionMetadataBuilder(spec, ["mamba"], config, torch.device("cpu"))


def make_batch(rows):
    starts = torch.tensor([0, *accumulate(row.tokens for row in rows)], dtype=torch.int32)
    lengths = torch.tensor([row.earlier_tokens + row.tokens for row in rows], dtype=torch.int32)
    tokens = int(starts[-1]) + rows.count(GRAPH_PADDING) * STEP
    return CommonAttentionMetadata(
        query_start_loc=starts.clone(),
        query_start_loc_cpu=starts,
        seq_lens=lengths.clone(),
        seq_lens_cpu_upper_bound=lengths,
        num_reqs=len(rows),
        num_actual_tokens=tokens,
        max_query_len=max(row.tokens for row in rows),
        max_seq_len=int(lengths.max()),
        block_table_tensor=torch.arange(1, 1 + len(rows) * STEP, dtype=torch.int32).view(-1, STEP),
        slot_mapping=torch.arange(tokens),
        is_prefilling=torch.tensor([row.in_prompt for row in rows]),
    )


def build(rows, builder=None, batch=None):
    return (builder or make_builder()).build(
        0,
        batch or make_batch(rows),
        num_accepted_tokens=torch.ones(len(rows), dtype=torch.int32),
        num_decode_draft_tokens_cpu=torch.tensor([row.drafts for row in rows], dtype=torch.int32),
    )


def split(metadata):
    return metadata.num_decodes, metadata.num_prefills


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([DECODE, PADDED_TAIL], (2, 0)),
        ([PADDED_TAIL, DECODE], (2, 0)),
        ([DECODE, PADDED_TAIL, PADDED_TAIL, NEW], (3, 1)),
        ([DECODE, PADDED_TAIL, CHUNK], (2, 1)),
    ],
)
def test_padded_tail_is_a_decode(rows, expected):
    assert split(build(rows)) == expected


def test_full_graph_gets_a_slot_for_each_position_of_the_tail():
    builder = make_builder()
    captured = builder.build_for_cudagraph_capture(make_batch([DECODE] * 3))
    captured.state_indices_tensor_d.zero_()
    build([DECODE, PADDED_TAIL, GRAPH_PADDING], builder)
    assert captured.state_indices_tensor_d[:2].tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([DECODE, DECODE], (2, 0)),
        ([DECODE, GRAPH_PADDING], (2, 0)),
        ([DECODE, TAIL], (2, 0)),
        ([DECODE, CHUNK], (1, 1)),
        ([DECODE, NEW], (1, 1)),
        # The decode kernels would read its slot as the last request left it.
        ([DECODE, PADDED_NEW], (1, 1)),
    ],
)
def test_other_rows_are_split_as_before(rows, expected):
    assert split(build(rows)) == expected


def test_step_without_drafts():
    assert split(make_builder().build(0, make_batch([Row(1, 19, False), TAIL, CHUNK]))) == (2, 1)


def test_other_backends_still_see_the_tail_as_part_of_a_prompt():
    rows = [DECODE, PADDED_TAIL]
    batch = make_batch(rows)
    build(rows, batch=batch)
    assert batch.is_prefilling.tolist() == [False, True]
