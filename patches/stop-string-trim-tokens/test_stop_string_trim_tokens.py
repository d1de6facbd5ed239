"""A request must end on the same token, however many tokens each step accepts."""

import numpy as np
import pytest
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast
from vllm.sampling_params import RequestOutputKind, SamplingParams
from vllm.v1.engine import EngineCoreOutput, EngineCoreRequest, FinishReason
from vllm.v1.engine.output_processor import OutputProcessor
from vllm.v1.outputs import LogprobsLists

WORDS = ["<eos>", "go", "a", "b", "ST", "OP", "OPb", "<0xC3>", "<0xA9>"]
STREAMED_OR_NOT = pytest.mark.parametrize("kind", [RequestOutputKind.DELTA, RequestOutputKind.FINAL_ONLY])


def engine_output(step):
    ids = [WORDS.index(word) for word in step.split()]
    column = np.array(ids)[:, None]
    return EngineCoreOutput(
        request_id="request",
        new_token_ids=ids,
        new_logprobs=LogprobsLists(column, np.full(column.shape, -1.0), np.ones(len(ids), dtype=int)),
        routed_experts=column[:, None],
        finish_reason=FinishReason.STOP if step.endswith("<eos>") else None,
    )


def generate(steps, kind, stop="STOP", **options):
    """The text and the tokens that a client gets from steps such as "a b | ST"."""
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}))
    backend.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    processor = OutputProcessor(PreTrainedTokenizerFast(tokenizer_object=backend), log_stats=False)
    request = EngineCoreRequest(
        request_id="request",
        external_req_id="request",
        prompt_token_ids=[WORDS.index("go")],
        mm_features=None,
        sampling_params=SamplingParams(stop=stop, logprobs=0, output_kind=kind, **options),
        pooling_params=None,
        arrival_time=0.0,
        lora_request=None,
        cache_salt=None,
        data_parallel_rank=None,
    )
    processor.add_request(request, "go")
    chunks = [
        output.outputs[0]
        for step in steps.split(" | ")
        for output in processor.process_outputs([engine_output(step)]).request_outputs
    ]
    ids = [token for chunk in chunks for token in chunk.token_ids]
    assert [token for chunk in chunks for position in chunk.logprobs for token in position] == ids
    assert chunks[-1].cumulative_logprob == -len(ids)
    assert chunks[-1].routed_experts.ravel().tolist() == ids
    return "".join(chunk.text for chunk in chunks), " ".join(WORDS[token] for token in ids)


@STREAMED_OR_NOT
@pytest.mark.parametrize(
    ("steps", "options", "text", "tokens"),
    [
        ("a ST OP b a", {}, "a", "a ST OP"),
        ("a ST | OP b a", {}, "a", "a ST OP"),
        ("a | ST OPb a", {}, "a", "a ST OPb"),
        ("a | ST OP <eos>", {}, "a", "a ST OP"),
        ("a | ST OP b", {"include_stop_str_in_output": True}, "aSTOP", "a ST OP"),
        ("a | <0xC3> <0xA9> b", {"stop": "é"}, "a", "a <0xC3> <0xA9>"),
        ("ST OP a ST OP b", {"min_tokens": 3}, "STOPa", "ST OP a ST OP"),
    ],
)
def test_tokens_end_with_the_stop_string(steps, options, text, tokens, kind):
    assert generate(steps, kind, **options) == (text, tokens)


@STREAMED_OR_NOT
@pytest.mark.parametrize(
    ("steps", "options", "text"),
    [
        ("a | ST | OP", {}, "a"),
        ("a | ST | OPb", {"include_stop_str_in_output": True}, "aSTOP"),
        ("a | b ST OP", {}, "ab"),
        ("a | ST b <eos>", {}, "aSTb"),
        ("a | ST OP b <eos>", {"stop": None}, "aSTOPb"),
    ],
)
def test_nothing_is_dropped_where_no_token_follows_a_stop_string(steps, options, text, kind):
    assert generate(steps, kind, **options) == (text, steps.replace(" | ", " "))
