"""What vLLM's real scheduler gives a request that arrives while another is checking drafts."""

import json
import os
from unittest import mock

import pytest
import torch
from vllm import SamplingParams
from vllm.config import (
    CacheConfig,
    DeviceConfig,
    ModelConfig,
    SchedulerConfig,
    SpeculativeConfig,
    VllmConfig,
)
from vllm.model_executor.models import registry
from vllm.platforms import current_platform
from vllm.v1 import kv_cache_interface as caches
from vllm.v1.core import single_type_kv_cache_manager as managers
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

DRAFTS = 3
BLOCK = 16
BLOCKS = 64
MAX_TOKENS = 128


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    # The scheduler learns of recurrent layers from the cache groups, so any model will do.
    folder = tmp_path_factory.mktemp("model")
    (folder / "config.json").write_text(
        json.dumps({"architectures": ["LlamaForCausalLM"], "model_type": "llama"})
    )
    with (
        mock.patch.dict(os.environ),
        # The scheduler needs no device, and the registry would import vLLM again in a subprocess.
        mock.patch.object(type(current_platform), "check_and_update_config"),
        mock.patch.object(registry, "_run_in_subprocess", lambda call: call()),
    ):
        config = VllmConfig(
            model_config=ModelConfig(
                str(folder),
                dtype="bfloat16",
                enforce_eager=True,
                max_model_len=MAX_TOKENS,
                skip_tokenizer_init=True,
            ),
            cache_config=CacheConfig(block_size=BLOCK, enable_prefix_caching=False),
            device_config=DeviceConfig("cpu"),
            scheduler_config=SchedulerConfig(
                async_scheduling=False, is_encoder_decoder=False, max_model_len=MAX_TOKENS, max_num_seqs=4
            ),
            speculative_config=SpeculativeConfig(method="ngram", num_speculative_tokens=DRAFTS),
        )
    config.cache_config.num_gpu_blocks = BLOCKS
    return config


def cache_groups(hybrid):
    heads = {"block_size": BLOCK, "num_kv_heads": 1, "head_size": 8, "dtype": torch.float32}
    state = {"block_size": MAX_TOKENS, "shapes": ((256,),), "dtypes": (torch.float32,)}
    if hasattr(caches, "KVCacheGroupSpec"):
        specs = [caches.FullAttentionSpec(**heads), caches.MambaSpec(**state, num_speculative_blocks=DRAFTS)]
        groups = [caches.KVCacheGroupSpec([str(index)], spec) for index, spec in enumerate(specs)]
    else:  # vLLM 0.35 on
        layers = [
            managers.FullAttentionManager.layer_config(caches.AttentionSpec(**heads)),
            managers.MambaManager.layer_config(caches.MambaSpec(**state), num_speculative_blocks=DRAFTS),
        ]
        groups = [caches.KVCacheGroup.from_layers({str(index): layer}) for index, layer in enumerate(layers)]
    return groups if hybrid else groups[:1]


def make_request(name, length):
    return Request(name, list(range(10, 10 + length)), SamplingParams(max_tokens=20), None)


def arrive(config, prompt_tokens, hybrid=True, received_tokens=0):
    """The newcomer's (tokens, drafts) in its first step."""
    cache = caches.KVCacheConfig(num_blocks=BLOCKS, kv_cache_tensors=[], kv_cache_groups=cache_groups(hybrid))
    scheduler = Scheduler(config, cache, StructuredOutputManager(config), block_size=MAX_TOKENS)
    running = make_request("running", 5)
    scheduler.add_request(running)
    scheduler.schedule()
    running.append_output_token_ids(7)
    running.spec_token_ids = [8] * DRAFTS

    newcomer = make_request("new", prompt_tokens)
    newcomer.num_computed_tokens = received_tokens  # as after a transfer from a prefill node
    scheduler.add_request(newcomer)
    step = scheduler.schedule()
    assert step.num_scheduled_tokens["running"] == DRAFTS + 1
    return step.num_scheduled_tokens["new"], len(step.scheduled_spec_decode_tokens.get("new", ()))


def test_first_token_gets_no_drafts(config):
    assert arrive(config, prompt_tokens=1) == (1, 0)


def test_last_token_of_a_longer_prompt_is_still_padded(config):
    assert arrive(config, prompt_tokens=9, received_tokens=8) == (DRAFTS + 1, DRAFTS)


def test_model_without_recurrent_layers_is_still_padded(config):
    assert arrive(config, prompt_tokens=1, hybrid=False) == (DRAFTS + 1, DRAFTS)


def test_longer_prompt_is_scheduled_as_it_is(config):
    assert arrive(config, prompt_tokens=2) == (2, 0)
