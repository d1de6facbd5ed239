"""Which CUDA graph model runner V1 picks for a batch, by its real dispatcher. No graph is captured."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from vllm.config import CompilationConfig, CompilationMode, CUDAGraphMode
from vllm.v1.cudagraph_dispatcher import CudagraphDispatcher
from vllm.v1.worker.gpu_model_runner import GPUModelRunner
from vllm.v1.worker.utils import AttentionGroup

FULL, PIECEWISE, NONE = CUDAGraphMode.FULL, CUDAGraphMode.PIECEWISE, CUDAGraphMode.NONE
MAX_REQUESTS = 4

# A request: (tokens computed so far, tokens in its prompt).
DECODE = (19, 10)
FIRST_DECODE = (10, 10)
NEW = (0, 1)
RESUMED = (64, 65)


def make_runner(requests, hybrid=True, drafts=0, graphs=CUDAGraphMode.FULL_AND_PIECEWISE):
    sizes = [count * (drafts + 1) for count in (1, 2, MAX_REQUESTS)]
    config = SimpleNamespace(
        compilation_config=CompilationConfig(
            mode=CompilationMode.VLLM_COMPILE,
            cudagraph_mode=graphs,
            cudagraph_capture_sizes=sizes,
            max_cudagraph_capture_size=sizes[-1],
            splitting_ops=list(CompilationConfig._attention_ops),
        ),
        cache_config=SimpleNamespace(use_replayssm=False),
        lora_config=None,
        model_config=SimpleNamespace(is_hybrid=hybrid, is_encoder_decoder=False, rswa_window=None),
        num_speculative_tokens=drafts,
        observability_config=SimpleNamespace(cudagraph_metrics=False),
        parallel_config=SimpleNamespace(data_parallel_size=1, tensor_parallel_size=1),
        scheduler_config=SimpleNamespace(max_num_seqs=MAX_REQUESTS),
        speculative_config=None,
    )
    runner = GPUModelRunner.__new__(GPUModelRunner)
    vars(runner).update(vars(config), vllm_config=config, uniform_decode_query_len=drafts + 1)
    runner.cudagraph_dispatcher = CudagraphDispatcher(config)
    runner.cudagraph_dispatcher.initialize_cudagraph_keys(graphs, drafts + 1)
    # vLLM does not clear the rows of finished requests.
    computed, prompt = torch.tensor(requests + [NEW] * (MAX_REQUESTS - len(requests))).T
    runner.input_batch = SimpleNamespace(
        lora_id_to_lora_request={},
        num_computed_tokens_cpu=computed.numpy(),
        num_computed_tokens_cpu_tensor=computed,
        num_prompt_tokens=prompt.numpy(),
        num_prompt_tokens_cpu_tensor=prompt,
    )
    return runner


def graph_mode(requests, force_uniform_decode=None, **options):
    """The mode for a batch that has the shape of a pure decode."""
    runner = make_runner(requests, **options)
    scheduled = np.full(len(requests), runner.uniform_decode_query_len)
    mode, *_ = runner._determine_batch_execution_and_padding(
        num_tokens=int(scheduled.sum()),
        num_reqs=len(requests),
        num_scheduled_tokens_np=scheduled,
        max_num_scheduled_tokens=int(scheduled.max()),
        use_cascade_attn=False,
        force_uniform_decode=force_uniform_decode,
    )
    return mode


@pytest.mark.parametrize("requests", [[NEW], [DECODE, NEW], [DECODE, DECODE, NEW], [DECODE, RESUMED]])
def test_prompt_token_keeps_a_batch_out_of_the_full_graph(requests):
    assert graph_mode(requests) == PIECEWISE


@pytest.mark.parametrize("drafts", [1, 3])
def test_prompt_as_long_as_a_speculative_step(drafts):
    assert graph_mode([DECODE, (0, drafts + 1)], drafts=drafts) == PIECEWISE


def test_prompt_runs_eagerly_where_there_are_only_decode_graphs():
    assert graph_mode([DECODE, NEW], graphs=CUDAGraphMode.FULL_DECODE_ONLY) == NONE


@pytest.mark.parametrize("drafts", [0, 3])
@pytest.mark.parametrize("requests", [[DECODE, DECODE], [DECODE, DECODE, FIRST_DECODE]])
def test_decodes_keep_the_full_graph(requests, drafts):
    assert graph_mode(requests, drafts=drafts) == FULL


def test_other_models_keep_the_full_graph():
    assert graph_mode([DECODE, NEW], hybrid=False) == FULL


@pytest.mark.parametrize(("forced", "mode"), [(True, FULL), (False, PIECEWISE)])
def test_graph_capture_gets_the_mode_it_asks_for(forced, mode):
    assert graph_mode([NEW, NEW], force_uniform_decode=forced) == mode


def flags_for_backends(requests, dummy):
    """The `is_prefilling` that the runner gives an attention backend for a batch of 1-token rows."""
    runner = make_runner(requests)
    count = len(requests)
    starts, ones = torch.arange(count + 1), torch.ones(count, dtype=torch.int32)
    echo = SimpleNamespace(
        build=lambda common_prefix_len, common_attn_metadata, **_: common_attn_metadata,
        build_for_cudagraph_capture=lambda common_attn_metadata: common_attn_metadata,
        supports_update_block_table=False,
    )
    group = AttentionGroup(backend=None, layer_names=["layer"], kv_cache_spec=None, kv_cache_group_id=0)
    group.metadata_builders = [echo]
    runner.input_batch.block_table = [SimpleNamespace(get_device_tensor=lambda _: ones[:, None])]
    vars(runner).update(
        attn_groups=[[group]],
        dcp_world_size=1,
        is_mm_prefix_lm=False,
        kv_cache_config=SimpleNamespace(kv_cache_groups=[group]),
        max_model_len=128,
        optimistic_seq_lens_cpu=ones,
        positions=starts,
        query_start_loc=SimpleNamespace(cpu=starts, gpu=starts),
        routed_experts_initialized=False,
        seq_lens=ones,
        use_async_spec_decode=False,
    )
    metadata, _ = runner._build_attention_metadata(
        num_tokens=count,
        num_reqs=count,
        max_query_len=1,
        for_cudagraph_capture=dummy,
        slot_mappings={0: ones},
    )
    return metadata["layer"].is_prefilling.tolist()


def test_dummy_batch_has_no_prefill_left_over_from_a_finished_request():
    assert flags_for_backends([NEW], dummy=True) == [False]


def test_real_batch_keeps_its_flags():
    assert flags_for_backends([DECODE, NEW], dummy=False) == [False, True]
