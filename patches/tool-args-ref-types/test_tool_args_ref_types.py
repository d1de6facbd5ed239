"""A tool argument must have its schema's type, even where the schema is behind a `$ref`."""

import json

import pytest
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import ParserManager

DEFINITIONS = {
    "Period": {"type": "object", "properties": {"days": {"type": "integer"}, "extra": {}}},
    "Level": {"enum": [1, 2]},
    "Code": {"type": "string", "enum": ["1", "2"]},
    "Id": {"anyOf": [{"type": "string"}, {"type": "integer"}]},
    "Tree": {"anyOf": [{"type": "array"}, {"$ref": "#/$defs/Tree"}]},
    "Loop": {"$ref": "#/$defs/Loop"},
    "a/b c": {"type": "boolean"},
}
DELIVERIES = pytest.mark.parametrize("size", [None, 1, 7])


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def argument(parser_name, text, schema, size):
    """The argument `it`, streamed in chunks of `size` characters or, with None, not streamed."""
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.WordLevel({"x": 0})))
    tokenizer.add_tokens(["<tool_call>", "</tool_call>"])
    properties = {"it": schema, "other": {"anyOf": [{"type": "number"}]}}
    parameters = {"type": "object", "properties": properties, "$defs": DEFINITIONS}
    tool = {"type": "function", "function": {"name": "run", "parameters": parameters}}
    request = ChatCompletionRequest(model="model", messages=[], tools=[tool], tool_choice="auto")
    request_before = request.model_dump_json()
    parser = ParserManager.get_parser(parser_name, None, True)(tokenizer, request.tools)
    if size is None:
        arguments = parser.parse(text, request, enable_auto_tools=True)[2][0].arguments
    else:
        arguments = ""
        for start in range(0, len(text), size):
            finished = start + size >= len(text)
            delta = parser.parse_delta(text[start : start + size], [], request, [0], finished=finished)
            arguments += "".join(call.function.arguments or "" for call in delta.tool_calls) if delta else ""
    assert request.model_dump_json() == request_before
    return json.loads(arguments)["it"]


def from_qwen(value, schema, size):
    """Qwen3 writes every value as text."""
    text = f"<tool_call>\n<function=run>\n<parameter=it>\n{value}\n</parameter>\n</function>\n</tool_call>"
    return argument("qwen3_coder", text, schema, size)


def from_kimi(value, schema):
    """Kimi writes JSON, whose values have types already."""
    call = f"functions.run:0<|tool_call_argument_begin|>{json.dumps({'it': value})}"
    text = f"<|tool_calls_section_begin|><|tool_call_begin|>{call}<|tool_call_end|><|tool_calls_section_end|>"
    return argument("kimi_k2", text, schema, None)


@DELIVERIES
@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (ref("Period"), {"days": 7}),
        ({"anyOf": [ref("Period"), {"type": "null"}]}, {"days": 7}),
        ({"allOf": [ref("Level")], "description": "How much"}, 2),
        (ref("Tree"), [[], []]),
        (ref("a~1b%20c"), True),
        ({"$ref": "#/properties/other/anyOf/0"}, 1.5),
        ({"$ref": "#"}, {"other": 1}),
    ],
)
def test_text_gets_the_referenced_type(schema, value, size):
    assert from_qwen(json.dumps(value), schema, size) == value


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (ref("Level"), 2),
        ({"type": "array", "items": ref("Level")}, [1, 2]),
        ({"type": "object", "properties": {"level": ref("Level")}}, {"level": 2}),
    ],
)
def test_number_is_not_turned_into_a_string(schema, value):
    assert from_kimi(value, schema) == value


@DELIVERIES
@pytest.mark.parametrize(
    "schema",
    [
        ref("Code"),
        ref("Id"),
        {"anyOf": [ref("Level"), {"type": "string"}]},
        ref("Loop"),
        ref("Missing"),
        {"$ref": "other.json#/$defs/Level"},
        {"$ref": 1},
    ],
)
def test_text_stays_where_a_string_may_be_valid(schema, size):
    assert from_qwen("1", schema, size) == "1"


def test_fields_of_a_referenced_object_are_unchanged():
    assert from_kimi({"days": 7, "extra": 1}, ref("Period")) == {"days": 7, "extra": 1}
