"""Which block model runner V2 takes a hybrid model's state from when a request resumes."""

from types import SimpleNamespace

import pytest
import torch
from vllm.v1.worker.gpu.model_states.mamba_hybrid import MambaHybridModelState

MAMBA_BLOCK = 1632


def state_block(cached_tokens, smallest_block):
    # Its constructor wants a loaded model.
    state = MambaHybridModelState.__new__(MambaHybridModelState)
    vars(state).update(
        _align_mode=True,
        _mamba_state_idx_gpu=torch.zeros(2, dtype=torch.int32),
        # The engine sets `block_size` to the smallest of any cache group.
        cache_config=SimpleNamespace(block_size=smallest_block, mamba_block_size=MAMBA_BLOCK),
        num_accepted_tokens_gpu=torch.ones(2, dtype=torch.int32),
        prompt_embeds_state=None,
        rope_state=None,
    )
    state.add_request(1, SimpleNamespace(num_computed_tokens=cached_tokens))
    return int(state._mamba_state_idx_gpu[1])


@pytest.mark.parametrize("smallest_block", [16, MAMBA_BLOCK // 2])
@pytest.mark.parametrize("cached_blocks", [1, 2, 9])
def test_resumes_from_the_last_cached_block_beside_a_smaller_block_size(cached_blocks, smallest_block):
    assert state_block(cached_blocks * MAMBA_BLOCK, smallest_block) == cached_blocks - 1


@pytest.mark.parametrize(("cached_tokens", "block"), [(1, 0), (MAMBA_BLOCK, 0), (MAMBA_BLOCK + 1, 1)])
def test_equal_block_sizes(cached_tokens, block):
    assert state_block(cached_tokens, MAMBA_BLOCK) == block


@pytest.mark.parametrize("smallest_block", [16, MAMBA_BLOCK])
def test_new_request_has_no_block_to_resume_from(smallest_block):
    assert state_block(0, smallest_block) == -1
