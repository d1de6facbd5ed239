"""A whole vLLM engine answers a 1-token prompt the same way, whatever it served before or serves beside it.

The model is a tiny one with random weights, or the checkpoint that PATCHKIT_TEST_MODEL names.
PATCHKIT_TEST_ENGINE_ARGS, a JSON object, adds arguments for `vllm.LLM`.
"""

import json
import math
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

ON_CPU = os.environ.get("PATCHKIT_TEST_DEVICE") == "cpu"

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        ON_CPU and not (find_spec("vllm._C") and not find_spec("vllm._C_stable_libtorch")),
        reason="without a GPU, the engine needs a CPU build of vLLM",
    ),
]

# In logprob. bfloat16 kernels differ a little from one batch shape to the next; a wrong state is far off.
TOLERANCE = 0.5
ENGINE_TIMEOUT = 3600


class Setup(NamedTuple):
    runner: str
    graphs: bool = False
    drafts: int = 0

    def __str__(self):
        return f"{self.runner}-{'graphs' if self.graphs else 'eager'}{'-drafts' if self.drafts else ''}"


def setups():
    """Those that this release and device have, so that none is ever skipped."""
    has_v1 = find_spec("vllm.v1.worker.gpu_model_runner") is not None
    if ON_CPU:
        return [Setup("v1" if has_v1 else "v2")]
    v1 = [Setup("v1"), Setup("v1", graphs=True), Setup("v1", graphs=True, drafts=2)]
    return [*(v1 if has_v1 else []), Setup("v2"), Setup("v2", graphs=True)]


def save_tiny_model(folder):
    from transformers import Qwen3_5ForCausalLM, Qwen3_5TextConfig

    config = Qwen3_5TextConfig(
        vocab_size=512,
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=4,  # three GDN layers, then attention
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=128,
        linear_num_key_heads=2,
        linear_num_value_heads=4,
        max_position_embeddings=256,
        initializer_range=0.1,
    )
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        model = Qwen3_5ForCausalLM(config)
        for name, weight in model.named_parameters():
            if name.endswith("A_log"):
                weight.uniform_(-4, -1)  # a long memory, so that a wrong state shows
    model.to(torch.bfloat16).save_pretrained(folder)


@pytest.fixture(scope="module")
def model_args(tmp_path_factory):
    if checkpoint := os.environ.get("PATCHKIT_TEST_MODEL"):
        return {"model": checkpoint, "language_model_only": True, "gpu_memory_utilization": 0.85}
    folder = tmp_path_factory.mktemp("tiny-gdn")
    save_tiny_model(folder)
    little_memory = {"gpu_memory_utilization": 0.05, "kv_cache_memory_bytes": 1 << 28}
    return {"model": str(folder), "skip_tokenizer_init": True, **little_memory}


@pytest.fixture(scope="module", params=setups(), ids=str)
def served(request, model_args, tmp_path_factory):
    """What gdn_engine.py got from an engine with this setup."""
    setup = request.param
    folder = tmp_path_factory.mktemp(str(setup))
    args = {
        "enforce_eager": not setup.graphs,
        "max_model_len": 128,
        "max_num_seqs": 4,
        "num_gpu_blocks_override": 64,
        **model_args,
    }
    if setup.drafts:
        args["speculative_config"] = {"method": "ngram", "num_speculative_tokens": setup.drafts}
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(sys.path),
        # Neither trust nor add to the user's cache of compiled models.
        "VLLM_CACHE_ROOT": str(tmp_path_factory.getbasetemp() / "vllm-cache"),
        # In this process the engine steps only when told to, so each batch is the one intended.
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        "VLLM_USE_V2_MODEL_RUNNER": str(int(setup.runner == "v2")),
    }
    if ON_CPU:
        args.update(distributed_executor_backend="uni", mamba_ssm_cache_dtype="float32")
        args.setdefault("kv_cache_memory_bytes", 1 << 30)
        environment.update(VLLM_CPU_OMP_THREADS_BIND="nobind", GLOO_SOCKET_IFNAME="lo")
    args.update(json.loads(os.environ.get("PATCHKIT_TEST_ENGINE_ARGS", "{}")))

    script, result_file = Path(__file__).with_name("gdn_engine.py"), folder / "result.json"
    command = [sys.executable, script, json.dumps(args), result_file]
    if status := subprocess.run(command, env=environment, timeout=ENGINE_TIMEOUT, check=False).returncode:
        pytest.fail(f"the {setup} engine exited with {status}; its output says why", pytrace=False)
    result = json.loads(result_file.read_text())
    chosen = setup._replace(runner="v2" if result["v2"] else "v1", graphs=result["full_graphs"])
    assert chosen == setup, f"vLLM ran as {chosen}, not as {setup}"
    return result


def gap(first, second):
    """The largest difference between two answers' top logprobs, while they share a history."""
    gaps = []
    for *tokens, one, other in zip(
        first["tokens"], second["tokens"], first["logprobs"], second["logprobs"], strict=True
    ):
        if any(map(math.isnan, [*one.values(), *other.values()])):
            return math.inf
        for mine, theirs in (one, other), (other, one):
            # A token that they do not list is at most as likely as their fifth.
            bound = sorted(theirs.values(), reverse=True)[4]
            gaps += [logprob - theirs.get(token, bound) for token, logprob in mine.items()]
        if tokens[0] != tokens[1]:  # a near tie may fall either way
            break
    return max(gaps)


def test_used_engine_answers_as_a_fresh_one(served):
    assert gap(*served["fresh_and_used"]) < TOLERANCE


@pytest.mark.parametrize("length", ["1", "2", "3"])
def test_short_prompt_scores_as_the_start_of_a_long_one(served, length):
    """2 tokens are the control. With two draft tokens, 3 have the shape of a speculative step."""
    assert gap(*served["probes"][length]) < TOLERANCE


def test_new_prompts_beside_decodes_are_answered_right(served):
    assert max(gap(*pair) for pair in served["newcomers"]) < TOLERANCE


def test_request_decoding_beside_new_prompts_is_unchanged(served):
    assert gap(*served["alone_and_crowded"]) < TOLERANCE
