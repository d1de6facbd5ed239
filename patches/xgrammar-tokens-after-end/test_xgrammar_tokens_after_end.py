"""The scheduler fails a request whose grammar rejects a token, so a grammar that has ended must not."""

import pytest
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast
from vllm.config import DeviceConfig, VllmConfig
from vllm.v1.structured_output.backend_types import StructuredOutputOptions
from vllm.v1.structured_output.backend_xgrammar import XgrammarBackend

WORDS = ["<eos>", "{", "}", "x"]


def ids(words):
    return [WORDS.index(word) for word in words.split()]


@pytest.fixture
def grammar():
    """For any JSON object."""
    vocabulary = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}))
    vocabulary.decoder = decoders.Fuse()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=vocabulary, eos_token="<eos>")
    backend = XgrammarBackend(VllmConfig(device_config=DeviceConfig("cpu")), tokenizer, len(WORDS))
    return backend.compile_grammar(StructuredOutputOptions.JSON_OBJECT, "")


@pytest.mark.parametrize("steps", ["{ | } | <eos> | x | <eos>", "{ | } <eos> x", "{ } <eos> x | x x"])
def test_tokens_after_the_end_are_accepted(grammar, steps):
    for step in steps.split(" | "):
        assert grammar.accept_tokens("request", ids(step))
    assert grammar.is_terminated()
    assert grammar.num_processed_tokens == 3


@pytest.mark.parametrize("words", ["x", "{ <eos>", "{ } x"])
def test_tokens_that_break_the_grammar_are_still_rejected(grammar, words):
    assert not grammar.accept_tokens("request", ids(words))
    assert not grammar.is_terminated()


def test_grammar_applies_again_after_a_drafted_end_is_rolled_back(grammar):
    assert grammar.accept_tokens("request", ids("{ } <eos>"))
    grammar.rollback(2)
    assert grammar.validate_tokens(ids("} <eos> x")) == ids("} <eos>")
    assert not grammar.accept_tokens("request", ids("x"))
