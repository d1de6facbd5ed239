"""A Qwen3 tool call keeps a last parameter that lacks `</parameter>`, if its value is whole."""

import json

import pytest
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import ParserManager

PARAMETERS = {"type": "object", "properties": {"cmd": {"type": "string"}, "tries": {"type": "integer"}}}
START = "<tool_call>\n<function=run>\n"
COMMAND = START + "<parameter=cmd>\nls\n</parameter>\n"
END = "</function>\n</tool_call>"
DELIVERIES = pytest.mark.parametrize("size", [None, 1, 5, 1000])


def arguments(text, size, reasoning_parser=None):
    """The JSON of each call, streamed in chunks of `size` characters or, with None, not streamed."""
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.WordLevel({"x": 0})))
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    tool = {"type": "function", "function": {"name": "run", "parameters": PARAMETERS}}
    request = ChatCompletionRequest(model="model", messages=[], tools=[tool], tool_choice="auto")
    parser = ParserManager.get_parser("qwen3_coder", reasoning_parser, True)(tokenizer, request.tools)
    if size is None:
        return [call.arguments for call in parser.parse(text, request, enable_auto_tools=True)[2]]
    calls = {}
    for start in range(0, len(text), size):
        delta = parser.parse_delta(
            text[start : start + size], [], request, [0], finished=start + size >= len(text)
        )
        for call in delta.tool_calls if delta else ():
            calls[call.index] = calls.get(call.index, "") + (call.function.arguments or "")
    return list(calls.values())


@DELIVERIES
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(START + "<parameter=cmd>\nls -l\n" + END, [{"cmd": "ls -l"}], id="only-parameter"),
        pytest.param(COMMAND + "<parameter=tries>\n3\n" + END, [{"cmd": "ls", "tries": 3}], id="integer"),
        pytest.param(START + "<parameter=cmd>pwd</function>", [{"cmd": "pwd"}], id="no-wrapper-end"),
        pytest.param(
            START + "<parameter=cmd>\npwd\n" + END + "\n" + COMMAND + END,
            [{"cmd": "pwd"}, {"cmd": "ls"}],
            id="two-calls",
        ),
    ],
)
def test_last_parameter_is_kept(text, expected, size):
    assert arguments(text, size) == [json.dumps(call) for call in expected]


def test_last_parameter_is_kept_after_reasoning():
    text = "Look first.</think>\n\n" + START + "<parameter=cmd>\nls\n" + END
    assert arguments(text, None, reasoning_parser="qwen3") == ['{"cmd": "ls"}']


@pytest.mark.parametrize(
    "rest",
    [
        pytest.param("rm -r /tmp", id="cut-off"),
        pytest.param("grep </function> page.xml\n</parameter>\n" + END, id="end-tag-in-value"),
        pytest.param("pwd\n</paramter>\n" + END, id="misspelt-tag"),
        pytest.param("pwd\n</cmd>\n" + END, id="name-as-tag"),
    ],
)
def test_value_that_is_not_whole_is_still_left_out(rest):
    assert arguments(START + "<parameter=cmd>\n" + rest, None) == ["{}"]


@DELIVERIES
@pytest.mark.parametrize(
    "text",
    [
        COMMAND + END,
        COMMAND + "</function>\nstray text</tool_call>",
        COMMAND + "<parameter=cmd>\npwd\n" + END,
        COMMAND,
    ],
)
def test_calls_that_parsed_are_unchanged(text, size):
    assert arguments(text, size) == ['{"cmd": "ls"}']
