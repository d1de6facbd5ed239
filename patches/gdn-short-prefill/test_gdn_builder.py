"""Which rows vLLM's GDN metadata builder sends to the decode kernels, and which to the prefill path."""

import pytest
from gdn_batches import DECODE, NEW, PADDING, RESUMED, Row, make_batch, make_builder
from vllm.v1.worker import ubatch_utils

ROWS = {"D": DECODE, "N": NEW, "R": RESUMED, "P": PADDING, "L": Row(7, 0, True)}


def batch_of(letters):
    return make_batch([ROWS[letter] for letter in letters])


def build(batch):
    return make_builder().build(0, batch)


def counts(metadata):
    return metadata.num_decodes, metadata.num_prefills


@pytest.mark.parametrize(
    ("letters", "decodes", "prefills"),
    [("N", 0, 1), ("DDN", 2, 1), ("NN", 0, 2), ("DRN", 2, 1), ("DNL", 1, 2), ("NDD", 0, 3)],
)
def test_new_prompt_is_a_prefill_from_zero_state(letters, decodes, prefills):
    metadata = build(batch_of(letters))
    assert counts(metadata) == (decodes, prefills)
    assert metadata.has_initial_state.tolist() == [letter in "DR" for letter in letters]
    assert metadata.prefill_has_initial_state.tolist() == [letter in "DR" for letter in letters[decodes:]]


@pytest.mark.parametrize(
    ("letters", "decodes", "prefills"), [("DD", 2, 0), ("DR", 2, 0), ("DDPP", 4, 0), ("DRL", 2, 1)]
)
def test_other_rows_keep_their_path(letters, decodes, prefills):
    assert counts(build(batch_of(letters))) == (decodes, prefills)


def test_padding_is_in_neither_prefill_count():
    metadata = build(batch_of("DNPP"))
    assert counts(metadata) == (1, 1)
    assert (metadata.num_decode_tokens, metadata.num_prefill_tokens) == (1, 1)


def test_batch_without_flags_is_split_by_length():
    assert counts(build(batch_of("DD").replace(is_prefilling=None))) == (2, 0)


def test_graph_capture_batch_stays_a_decode():
    # Its dummy rows have no earlier tokens either.
    builder = make_builder()
    metadata = builder.build_for_cudagraph_capture(make_batch([Row(1, 0, False)] * 2))
    assert counts(metadata) == (2, 0)
    assert builder.non_spec_state_indices_tensor[:2].tolist() == [1, 2]


def test_flags_that_other_backends_share_are_not_changed():
    batch = batch_of("DRN")
    build(batch)
    assert batch.is_prefilling.tolist() == [False, True, True]


if hasattr(ubatch_utils, "split_attn_metadata"):  # gone with model runner V1

    def test_new_prompt_in_the_second_microbatch():
        halves = [ubatch_utils.UBatchSlice(part, part) for part in (slice(0, 2), slice(2, 4))]
        first, second = ubatch_utils.split_attn_metadata(halves, batch_of("DDDN"))
        assert counts(build(first)) == (2, 0)
        # That the flags survive the split is ubatch-keep-prefill-flags' part, which its own tests check.
        assert counts(build(second)) == ((2, 0) if second.is_prefilling is None else (1, 1))
