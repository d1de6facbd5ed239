"""What a model's next attention backend sees after ROCm's has prepared a graph capture. No kernel runs."""

import sys
from importlib import import_module, util
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from vllm.v1.attention.backend import CommonAttentionMetadata
from vllm.v1.attention.backends.rocm_attn import RocmAttentionBackend
from vllm.v1.kv_cache_interface import FullAttentionSpec

REQUESTS = 3
MINIMAX = "vllm.models.minimax_m3"


@pytest.fixture(scope="module")
def indexer():
    """MiniMax-M3's indexer, without its package's `__init__`, which imports the vision model."""
    before = set(sys.modules)
    if MINIMAX not in before:
        sys.modules[MINIMAX] = util.module_from_spec(util.find_spec(MINIMAX))
    yield import_module(f"{MINIMAX}.common.indexer")
    for name in set(sys.modules) - before:
        if name.startswith(MINIMAX):
            del sys.modules[name]


def make_builder(builder_class, drafts=0):
    config = SimpleNamespace(
        model_config=SimpleNamespace(
            get_head_size=lambda: 128,
            get_num_attention_heads=lambda _: 8,
            get_num_kv_heads=lambda _: 1,
            hf_config=SimpleNamespace(sparse_attention_config={"sparse_num_index_heads": 4}),
        ),
        parallel_config=SimpleNamespace(decode_context_parallel_size=1),
        scheduler_config=SimpleNamespace(max_num_batched_tokens=64),
        speculative_config=SimpleNamespace(num_speculative_tokens=drafts, parallel_drafting=False),
    )
    spec = FullAttentionSpec(block_size=128, num_kv_heads=1, head_size=128, dtype=torch.bfloat16)
    return builder_class(spec, ["layer"], config, torch.device("cpu"))


def decode_batch(drafts=0):
    tokens = drafts + 1
    starts = torch.arange(REQUESTS + 1, dtype=torch.int32) * tokens
    return CommonAttentionMetadata(
        query_start_loc=starts.clone(),
        query_start_loc_cpu=starts,
        seq_lens=torch.full((REQUESTS,), 20, dtype=torch.int32),
        num_reqs=REQUESTS,
        num_actual_tokens=REQUESTS * tokens,
        max_query_len=tokens,
        max_seq_len=20,
        block_table_tensor=torch.zeros(REQUESTS, 1, dtype=torch.int32),
        slot_mapping=torch.arange(REQUESTS * tokens),
    )


def rocm_builder():
    return make_builder(RocmAttentionBackend.get_builder_cls())


def tokens_for_each_request(indexer, batch, drafts):
    """As MiniMax-M3's indexer captures them."""
    with mock.patch.object(indexer, "get_tensor_model_parallel_world_size", return_value=1):
        builder = make_builder(indexer.MiniMaxM3IndexerTritonMetadataBuilder, drafts)
    return builder.build_for_cudagraph_capture(batch).decode.decode_query_len


def test_shared_offsets_survive_the_capture():
    batch = decode_batch()
    rocm_builder().build_for_cudagraph_capture(batch)
    assert batch.query_start_loc_cpu.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("drafts", [0, 3])
def test_next_backend_can_capture(indexer, drafts):
    batch = decode_batch(drafts)
    rocm_builder().build_for_cudagraph_capture(batch)
    assert tokens_for_each_request(indexer, batch, drafts) == drafts + 1


@pytest.mark.parametrize("drafts", [0, 3])
def test_that_backend_captures_by_itself(indexer, drafts):
    assert tokens_for_each_request(indexer, decode_batch(drafts), drafts) == drafts + 1


def test_rocm_kernels_are_still_captured_on_empty_queries():
    metadata = rocm_builder().build_for_cudagraph_capture(decode_batch())
    assert metadata.query_start_loc.tolist() == [0, 0, 0, 0]
    assert metadata.seq_lens.tolist() == [1, 1, 1]


def test_real_step_keeps_its_offsets():
    batch = decode_batch()
    metadata = rocm_builder().build(0, batch)
    assert metadata.query_start_loc.tolist() == batch.query_start_loc_cpu.tolist() == [0, 1, 2, 3]
