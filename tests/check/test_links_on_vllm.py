"""The link check on real releases: a small seeded run of benchmarks/link_check.py."""

import random

import pytest

from benchmarks import link_check
from benchmarks.link_check import Files, take
from patchkit.check.links import link_problems

GDN = "vllm/v1/attention/backends/gdn_attn.py"
CALL = b"split_decodes_and_prefills(m, decode_threshold=1"


@pytest.fixture(scope="module")
def old():
    return Files.of_release("0.18.1")


@pytest.fixture(scope="module")
def new():
    return Files.of_release("0.29.0")


def gdn_fix(release):
    assert release.files[GDN].count(CALL) == 1
    fixed = release.files[GDN].replace(CALL, CALL + b", treat_short_extends_as_decodes=False")
    after = Files({**release.files, GDN: fixed})
    return link_problems(release, after, [GDN]), after.touched


def test_the_gdn_keyword_is_caught_on_a_release_without_it(old):
    [problem], _ = gdn_fix(old)
    assert problem == (
        GDN,
        "in GDNAttentionMetadataBuilder.build: split_decodes_and_prefills() in "
        "vllm.v1.attention.backends.utils has no keyword `treat_short_extends_as_decodes`",
    )


def test_the_gdn_keyword_passes_on_a_release_with_it_and_costs_one_read(new):
    assert gdn_fix(new) == ([], {GDN, "vllm/v1/attention/backends/utils.py"})


def test_real_functions_raise_no_alarm(new):
    drawn = take(link_check.draw_functions(new, random.Random(3)), 150)
    assert len(drawn) == 150
    assert [problem for each in drawn for problem in link_check.check_as_new(new, *each)] == []


def test_finds_a_bug_that_vllm_shipped(new):
    path = "vllm/model_executor/layers/layernorm.py"
    [function] = [each for each in link_check.functions_in(new.tree(path)) if each.name == "poly_norm"]
    assert link_check.check_as_new(new, path, function) == [
        (path, "in poly_norm: vllm._custom_ops has no `poly_norm`")
    ]


@pytest.mark.parametrize("kind", link_check.KINDS)
def test_catches_planted_faults(old, kind):
    results = take(link_check.planted(old, kind, random.Random(3)), 6)
    # Many constructors and methods are decorated or inherited from torch, so the source cannot tell.
    least = 1 if kind.endswith(("constructor", "method")) else 4
    assert sum(caught for caught, _ in results) >= least, results
