"""The streamed arguments of a Qwen3 tool call must add up to those of the whole response."""

import json

import pytest
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import ParserManager

PARAMETERS = {"type": "object", "properties": {"cmd": {"type": "string"}}}
COMMAND = "<parameter=cmd>\nls\n</parameter>\n"
CHUNK_SIZES = pytest.mark.parametrize("size", [1, 5, 1000])


def arguments(body, size):
    """The JSON for a call with this body: streamed in chunks of `size` characters, and not streamed."""
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.WordLevel({"x": 0})))
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    tool = {"type": "function", "function": {"name": "run", "parameters": PARAMETERS}}
    request = ChatCompletionRequest(model="model", messages=[], tools=[tool], tool_choice="auto")
    parser_class = ParserManager.get_parser(tool_parser_name="qwen3_coder", enable_auto_tools=True)
    text = f"<tool_call>\n<function=run>\n{body}</function>\n</tool_call>"
    parser = parser_class(tokenizer, request.tools)
    streamed = ""
    for start in range(0, len(text), size):
        delta = parser.parse_delta(
            text[start : start + size], [], request, [0], finished=start + size >= len(text)
        )
        streamed += "".join(call.function.arguments or "" for call in delta.tool_calls) if delta else ""
    _, _, [call] = parser_class(tokenizer, request.tools).parse(text, request, enable_auto_tools=True)
    return streamed, call.arguments


@CHUNK_SIZES
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(COMMAND + "<parameter=\npwd\n</parameter>\n", {"cmd": "ls"}, id="no-name"),
        pytest.param(COMMAND + "<parameter=ids: [1]\n</parameter>\n", {"cmd": "ls"}, id="no-bracket"),
        pytest.param("<parameter=cmd=</parameter>\n", {}, id="only-parameter"),
        pytest.param(COMMAND + "<parameter= >x</parameter>\n", {"cmd": "ls", "": "x"}, id="blank-name"),
    ],
)
def test_stream_survives_a_malformed_parameter(body, expected, size):
    assert arguments(body, size) == (json.dumps(expected),) * 2


@CHUNK_SIZES
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (COMMAND, {"cmd": "ls"}),
        ("<parameter=work dir>\n/\n</parameter>\n" + COMMAND, {"work dir": "/", "cmd": "ls"}),
        ("<parameter=a<b>1</parameter>", {"a<b": "1"}),
        ("<parameter= cmd>sort <in >out</parameter>", {"cmd": "sort <in >out"}),
        ("<parameter=n=\n</parameter>\n" + COMMAND, {"n=\n</parameter": "", "cmd": "ls"}),
        ("<parameter=n=\n" + COMMAND, {"n=\n<parameter=cmd": "ls"}),
    ],
)
def test_calls_that_streamed_valid_json_are_unchanged(body, expected, size):
    assert arguments(body, size) == (json.dumps(expected),) * 2
