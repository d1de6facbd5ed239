"""Batches as a model runner hands them to vLLM's GDN metadata builder, and that builder."""

from itertools import accumulate
from types import SimpleNamespace
from typing import NamedTuple

import torch
from vllm.config import CompilationConfig, CUDAGraphMode
from vllm.v1.attention.backend import CommonAttentionMetadata
from vllm.v1.attention.backends.gdn_attn import GDNAttentionMetadataBuilder
from vllm.v1.kv_cache_interface import MambaSpec

MAX_ROWS = 256


class Row(NamedTuple):
    """One request's share of a step."""

    tokens: int
    earlier_tokens: int
    in_prompt: bool
    # For a row that checks draft tokens: how many tokens its last step kept.
    accepted: int = 0


DECODE = Row(1, 19, False)
NEW = Row(1, 0, True)
RESUMED = Row(1, 64, True)
PADDING = Row(0, 0, False)


def make_builder(device="cpu", drafts=0):
    config = SimpleNamespace(
        additional_config={"gdn_prefill_backend": "triton"},
        cache_config=SimpleNamespace(mamba_cache_mode="none", use_replayssm=False),
        compilation_config=CompilationConfig(cudagraph_mode=CUDAGraphMode.FULL_DECODE_ONLY),
        model_config=SimpleNamespace(hf_text_config=SimpleNamespace(linear_key_head_dim=128)),
        parallel_config=SimpleNamespace(decode_context_parallel_size=1),
        scheduler_config=SimpleNamespace(max_num_seqs=MAX_ROWS),
        speculative_config=(
            SimpleNamespace(num_speculative_tokens=drafts, parallel_drafting=False) if drafts else None
        ),
        use_v2_model_runner=False,
    )
    spec = MambaSpec(block_size=16, shapes=((1,),), dtypes=(torch.float32,))
    return GDNAttentionMetadataBuilder(spec, ["gdn"], config, torch.device(device))


def make_batch(rows, slots=None, device="cpu"):
    """`slots` lists each row's state slots. Slot 0 is vLLM's null block, which padding points to."""
    if slots is None:
        slots = [[index + 1 if row.tokens else 0] for index, row in enumerate(rows)]
    starts = torch.tensor([0, *accumulate(row.tokens for row in rows)], dtype=torch.int32)
    lengths = torch.tensor([row.earlier_tokens + row.tokens for row in rows], dtype=torch.int32)
    # A padding row has no tokens of its own, but the batch grows by as many as its first row has.
    padded_tokens = int(starts[-1]) + rows.count(PADDING) * rows[0].tokens
    return CommonAttentionMetadata(
        query_start_loc=starts.to(device, copy=True),
        query_start_loc_cpu=starts,
        seq_lens=lengths.to(device, copy=True),
        seq_lens_cpu_upper_bound=lengths,
        num_reqs=len(rows),
        num_actual_tokens=padded_tokens,
        max_query_len=max(row.tokens for row in rows),
        max_seq_len=int(lengths.max()),
        block_table_tensor=torch.tensor(slots, dtype=torch.int32, device=device),
        slot_mapping=torch.zeros(padded_tokens, dtype=torch.int64, device=device),
        is_prefilling=torch.tensor([row.in_prompt for row in rows]),
    )
