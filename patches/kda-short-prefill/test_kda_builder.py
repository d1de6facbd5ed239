"""Which rows Kimi-K3's KDA metadata builder starts from a zero state."""

from itertools import accumulate
from types import SimpleNamespace

import pytest
import torch
from vllm.config import CompilationConfig, CUDAGraphMode
from vllm.models.kimi_k3.nvidia.kda_metadata import KimiK3KDAMetadataBuilder
from vllm.v1.attention.backend import CommonAttentionMetadata
from vllm.v1.kv_cache_interface import MambaSpec

# A row: (tokens in this step, earlier tokens, whether it is in its prompt).
DECODE = (1, 19, False)
NEW = (1, 0, True)
RESUMED = (1, 64, True)
LONG_NEW = (5, 0, True)
PADDING = (0, 0, False)
DUMMY = (1, 0, False)


def make_builder(drafts=0):
    config = SimpleNamespace(
        additional_config={"gdn_prefill_backend": "triton"},
        cache_config=SimpleNamespace(mamba_cache_mode="none", use_kda_recoverssm=False, use_replayssm=False),
        compilation_config=CompilationConfig(cudagraph_mode=CUDAGraphMode.FULL_DECODE_ONLY),
        model_config=SimpleNamespace(hf_text_config=SimpleNamespace(linear_key_head_dim=128)),
        parallel_config=SimpleNamespace(decode_context_parallel_size=1),
        scheduler_config=SimpleNamespace(max_num_seqs=8),
        speculative_config=(
            SimpleNamespace(num_speculative_tokens=drafts, parallel_drafting=False) if drafts else None
        ),
        use_v2_model_runner=False,
    )
    spec = MambaSpec(block_size=1024, shapes=((1,),), dtypes=(torch.float32,))
    return KimiK3KDAMetadataBuilder(spec, ["kda"], config, torch.device("cpu"))


def make_batch(rows):
    tokens, earlier, in_prompt = zip(*rows, strict=True)
    starts = torch.tensor([0, *accumulate(tokens)], dtype=torch.int32)
    lengths = (torch.tensor(tokens) + torch.tensor(earlier)).int()
    slots = [[index + 1 if count else 0] for index, count in enumerate(tokens)]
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
        block_table_tensor=torch.tensor(slots, dtype=torch.int32),
        slot_mapping=torch.arange(padded_tokens),
        is_prefilling=torch.tensor(in_prompt),
    )


def reads_its_slot(metadata, count):
    """For each row. The layer heeds `has_initial_state` only in a batch with a prefill."""
    return metadata.has_initial_state.tolist()[:count] if metadata.num_prefills else [True] * count


@pytest.mark.parametrize("drafts", [0, 3])
@pytest.mark.parametrize(
    "rows",
    [[NEW], [DECODE, DECODE, NEW], [NEW, DECODE], [DECODE, RESUMED, NEW, NEW], [DECODE, NEW, PADDING]],
)
def test_new_request_does_not_read_its_slot(rows, drafts):
    expected = [row != NEW for row in rows if row != PADDING]
    metadata = make_builder(drafts).build(0, make_batch(rows))
    assert reads_its_slot(metadata, len(expected)) == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([DECODE, DECODE], (2, 0)),
        ([DECODE, RESUMED], (2, 0)),
        ([DECODE, PADDING, PADDING], (3, 0)),
        ([DECODE, RESUMED, LONG_NEW], (2, 1)),
    ],
)
def test_other_batches_are_split_as_before(rows, expected):
    metadata = make_builder().build(0, make_batch(rows))
    assert (metadata.num_decodes, metadata.num_prefills) == expected


def test_batch_without_flags():
    metadata = make_builder().build(0, make_batch([DECODE, DECODE]).replace(is_prefilling=None))
    assert (metadata.num_decodes, metadata.num_prefills) == (2, 0)


def test_full_graph_is_captured_as_a_decode_and_gets_each_steps_slots():
    builder = make_builder()
    captured = builder.build_for_cudagraph_capture(make_batch([DUMMY] * 3))
    builder.build(0, make_batch([DECODE, RESUMED, PADDING]))
    assert captured.num_prefills == 0
    assert captured.non_spec_state_indices_tensor.tolist() == [1, 2, 0]


def test_other_backends_see_the_flags_unchanged():
    batch = make_batch([DECODE, RESUMED, NEW])
    make_builder().build(0, batch)
    assert batch.is_prefilling.tolist() == [False, True, True]
