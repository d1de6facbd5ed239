"""Each microbatch must say which of its requests are still in their prompt."""

from itertools import accumulate

import pytest
import torch
from vllm.v1.attention.backend import CommonAttentionMetadata
from vllm.v1.worker.ubatch_utils import UBatchSlice, split_attn_metadata


def split(tokens, flags, cut):
    """The two microbatches of a batch with `tokens` for each request, cut before token number `cut`."""
    starts = torch.tensor([0, *accumulate(tokens)], dtype=torch.int32)
    lengths = torch.tensor(tokens, dtype=torch.int32) + 19
    total = sum(tokens)
    batch = CommonAttentionMetadata(
        query_start_loc=starts.clone(),
        query_start_loc_cpu=starts,
        seq_lens=lengths.clone(),
        seq_lens_cpu_upper_bound=lengths,
        num_reqs=len(tokens),
        num_actual_tokens=total,
        max_query_len=max(tokens),
        max_seq_len=int(lengths.max()),
        block_table_tensor=torch.arange(len(tokens), dtype=torch.int32)[:, None],
        slot_mapping=torch.arange(total),
        is_prefilling=None if flags is None else torch.tensor(flags),
    )
    first = UBatchSlice(slice(0, int((starts < cut).sum())), slice(0, cut))
    second = UBatchSlice(slice(int((starts <= cut).sum()) - 1, len(tokens)), slice(cut, total))
    return split_attn_metadata([first, second], batch)


def flags_of(microbatches):
    return [None if part.is_prefilling is None else part.is_prefilling.tolist() for part in microbatches]


@pytest.mark.parametrize(
    ("tokens", "flags", "cut", "expected"),
    [
        pytest.param([1] * 4, [False, False, False, True], 2, [[False, False], [False, True]], id="1-token"),
        pytest.param([1, 5, 1], [False, True, False], 6, [[False, True], [False]], id="between-requests"),
        pytest.param([1, 6, 1], [False, True, False], 4, [[False, True], [True, False]], id="in-a-prompt"),
    ],
)
def test_microbatches_keep_their_requests_flags(tokens, flags, cut, expected):
    assert flags_of(split(tokens, flags, cut)) == expected


def test_batch_without_flags_still_splits():
    assert flags_of(split([1, 1], None, 1)) == [None, None]
