"""Which state slot each request reads in a step of the real model runner V1, run up to the model's call."""

import json
import os
from types import SimpleNamespace
from typing import NamedTuple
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
from vllm.v1.attention.backends.gdn_attn import GDNAttentionBackend
from vllm.v1.attention.backends.mamba2_attn import Mamba2AttentionBackend
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.kv_cache_interface import KVCacheConfig, KVCacheGroupSpec, MambaSpec
from vllm.v1.worker import gpu_model_runner
from vllm.v1.worker.block_table import MultiGroupBlockTable
from vllm.v1.worker.gpu_input_batch import CachedRequestState
from vllm.v1.worker.utils import AttentionGroup

DRAFTS = 3
MAX_TOKENS = 128
PROMPT = list(range(10, 20))
CPU = torch.device("cpu")


class Row(NamedTuple):
    kept: int = 1  # tokens that its last step gave: one, and the accepted drafts
    drafts: int = 0
    in_prompt: bool = False


class ModelCalled(Exception):
    pass


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "config.json").write_text(
        json.dumps({"architectures": ["Qwen3NextForCausalLM"], "model_type": "qwen3_next"})
    )
    with (
        mock.patch.dict(os.environ, VLLM_USE_V2_MODEL_RUNNER="0"),
        # No device is needed, and the registry would import vLLM again in a subprocess.
        mock.patch.object(type(current_platform), "check_and_update_config"),
        mock.patch.object(registry, "_run_in_subprocess", lambda call: call()),
    ):
        model = ModelConfig(
            str(folder),
            dtype="bfloat16",
            enforce_eager=True,
            max_model_len=MAX_TOKENS,
            skip_tokenizer_init=True,
        )
        yield VllmConfig(
            additional_config={"gdn_prefill_backend": "triton"},
            model_config=model,
            cache_config=CacheConfig(block_size=16, enable_prefix_caching=False),
            device_config=DeviceConfig("cpu"),
            scheduler_config=SchedulerConfig(
                async_scheduling=False,
                is_encoder_decoder=False,
                max_model_len=MAX_TOKENS,
                max_num_batched_tokens=MAX_TOKENS,
                max_num_seqs=4,
            ),
            speculative_config=SpeculativeConfig(method="ngram", num_speculative_tokens=DRAFTS),
        )


@pytest.fixture(params=[GDNAttentionBackend, Mamba2AttentionBackend], ids=["gdn", "mamba2"])
def runner(request, config, monkeypatch):
    for owner, name in (torch.cuda, "Stream"), (torch.cuda, "Event"), (torch, "Event"):
        monkeypatch.setattr(owner, name, mock.Mock())
    monkeypatch.setattr(MultiGroupBlockTable, "compute_slot_mapping", mock.Mock())  # a kernel, for attention
    # Only the last stage of a pipeline makes a drafter, and these drafts are given.
    stage = SimpleNamespace(is_first_rank=True, is_last_rank=False, ranks=[0], world_size=1)
    monkeypatch.setattr(gpu_model_runner, "get_pp_group", lambda: stage)
    runner = gpu_model_runner.GPUModelRunner(config, CPU)
    runner.drafter = None

    spec = MambaSpec(
        block_size=MAX_TOKENS, shapes=((1,),), dtypes=(torch.float32,), num_speculative_blocks=DRAFTS
    )
    group = AttentionGroup(request.param, ["layer"], spec, 0)
    group.create_metadata_builders(config, CPU)
    runner.attn_groups = [[group]]
    runner.kv_cache_config = KVCacheConfig(64, [], [KVCacheGroupSpec(["layer"], spec)])
    runner.cudagraph_dispatcher.initialize_cudagraph_keys(config.compilation_config.cudagraph_mode)
    runner._update_states = mock.Mock(return_value=None)
    runner._preprocess = mock.Mock(side_effect=ModelCalled)
    return runner


def run_step(runner, rows):
    """The layer's metadata. The state slots of row 0 are 10 to 13, those of row 1 are 20 to 23, and so on."""
    for name in list(runner.input_batch.req_ids):
        runner.input_batch.remove_request(name)
    runner.input_batch.condense()
    step = SchedulerOutput.make_empty()
    for index, row in enumerate(rows):
        name = str(index)
        answer = [] if row.in_prompt else [7] * 5
        runner.requests[name] = CachedRequestState(
            req_id=name,
            prompt_token_ids=PROMPT,
            mm_features=[],
            sampling_params=SamplingParams(temperature=0),
            generator=None,
            block_ids=([10 * (index + 1) + position for position in range(DRAFTS + 1)],),
            num_computed_tokens=len(PROMPT) + len(answer) - (2 if row.in_prompt else 1),
            output_token_ids=answer,
        )
        runner.input_batch.add_request(runner.requests[name])
        step.num_scheduled_tokens[name] = 2 if row.in_prompt else 1 + row.drafts
        if row.drafts:
            step.scheduled_spec_decode_tokens[name] = [8] * row.drafts
    runner.input_batch.refresh_metadata()
    step.total_num_scheduled_tokens = sum(step.num_scheduled_tokens.values())
    last_sampled = torch.tensor([[7] * row.kept + [-1] * (DRAFTS + 1 - row.kept) for row in rows])
    runner._update_states_after_model_execute(last_sampled, step)

    built = []
    build = runner._build_attention_metadata
    with (
        mock.patch.object(
            runner, "_build_attention_metadata", lambda **args: built.append(build(**args)) or built[0]
        ),
        pytest.raises(ModelCalled),
    ):
        runner.execute_model(step)
    return built[0][0]["layer"]


def slots_read(metadata):
    """Speculative kernels start from the last accepted token's slot, and the others from the first."""
    if hasattr(metadata, "spec_state_indices_tensor"):
        windows, others = metadata.spec_state_indices_tensor, metadata.non_spec_state_indices_tensor
    else:
        windows, others = metadata.state_indices_tensor_d, metadata.state_indices_tensor_p
    slots = [] if others is None else others.tolist()
    if windows is not None:
        kept = metadata.num_accepted_tokens
        slots += [int(window[0 if kept is None else kept[row] - 1]) for row, window in enumerate(windows)]
    return sorted(slots)


@pytest.mark.parametrize(
    ("rows", "slots"),
    [
        pytest.param([Row(kept=3)], [12], id="alone"),
        pytest.param([Row(), Row(kept=4), Row(kept=2)], [10, 23, 31], id="beside-decodes"),
        pytest.param([Row(kept=2, drafts=3), Row(kept=3)], [11, 22], id="beside-drafts"),
        pytest.param([Row(kept=2), Row(in_prompt=True)], [11, 20], id="beside-a-prompt"),
    ],
)
def test_request_without_drafts_goes_on_from_its_last_accepted_token(runner, rows, slots):
    assert slots_read(run_step(runner, rows)) == slots


def test_drafts_of_an_earlier_step_do_not_make_a_prompt_speculative(runner):
    run_step(runner, [Row(drafts=1), Row(drafts=1)])
    assert run_step(runner, [Row(kept=2), Row(in_prompt=True)]).num_prefills == 1


@pytest.mark.parametrize(
    ("rows", "slots"),
    [
        pytest.param([Row(), Row()], [10, 20], id="no-drafts"),
        pytest.param([Row(kept=4, drafts=3), Row(kept=2, drafts=1)], [13, 21], id="all-drafts"),
        pytest.param([Row(kept=3, drafts=2), Row(), Row(in_prompt=True)], [12, 20, 30], id="mixed"),
    ],
)
def test_other_steps_read_the_same_slots(runner, rows, slots):
    assert slots_read(run_step(runner, rows)) == slots
