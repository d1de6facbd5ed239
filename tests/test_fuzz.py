"""Seeded mutations of valid input. The parsers may accept or refuse each, but never crash or hang."""

import ast
import contextlib
import os
import random
import resource
from pathlib import Path

import pytest

from patchkit import limits
from patchkit.author.draft import patch_of
from patchkit.author.imports.diff_change import change_from_diff, sort_files
from patchkit.author.imports.diff_file import parse_diff, subject_of
from patchkit.author.imports.scripts import ScriptRunner
from patchkit.author.synthesis import synthesise
from patchkit.errors import PatchkitError
from patchkit.plan.attempt import attempt_edits
from patchkit.plan.explain import explain_misses
from patchkit.plan.snapshot import Snapshot
from patchkit.registry.schema import patch_from_table
from patchkit.rewrite.document import Document
from patchkit.source.wheel import LocalWheel
from tests.author import test_import_diffs, test_import_scripts, test_port, test_synthesis
from tests.rewrite.test_edits import PAIRS
from tests.support.cli import patchkit, write_files, write_patch
from tests.support.tiny import tiny_install, tiny_wheel

ROUNDS = int(os.environ.get("PATCHKIT_TEST_ROUNDS", 2000))
FILE = "vllm/a.py"
PIECES = [
    *"()[]{}'\"\\#,:;=*@$\n\t\r\0\f é+-",
    "$X",
    "$$$A",
    "$$$B",
    "'''",
    "\n    ",
    "lambda ",
    "elif ",
    "@@ -1 +1 @@\n",
    "if a:",
    "**",
]


def mutated(rng, text):
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(text))
        stop, other = start + rng.choice((0, 0, 1, 2, 10)), rng.randint(0, len(text))
        text = (
            text[:start]
            + rng.choice(["", rng.choice(PIECES), text[other : other + rng.randint(1, 30)]])
            + text[stop:]
        )
    return text


@pytest.fixture
def with_code(tmp_path):
    empty = Snapshot(LocalWheel(tiny_wheel(tmp_path, {})))
    return lambda code: empty.with_changes({FILE: Document(code)})


def accepted(action):
    """How many of the rounds got through. Any other exception than ours fails the test."""
    rng, count = random.Random(0), 0
    for _ in range(ROUNDS):
        with contextlib.suppress(PatchkitError):
            action(rng)
            count += 1
    return count


def test_patterns(with_code):
    def edit(rng):
        code, find, action, new, _ = rng.choice(list(PAIRS.values()))
        code, find, new = (mutated(rng, text) if rng.random() < 0.4 else text for text in (code, find, new))
        patch = patch_from_table(
            "p", {"summary": "s", "edit": [{"file": FILE, "find": find, action: new}]}, "p"
        )
        attempt = attempt_edits(list(enumerate(patch.edits)), with_code(code))
        if attempt.misses:
            assert explain_misses("p", attempt.misses, thorough=True).reason
        else:  # The tree that the engine checked is the tree of the text that it wrote.
            document = attempt.snapshot.document(FILE)
            assert ast.dump(document.tree) == ast.dump(Document(document.text).tree), (code, find, new)

    assert 0 < accepted(edit) < ROUNDS


def test_patch_files():
    assert 0 < accepted(lambda rng: patch_of("p", mutated(rng, test_port.PATCH))) < ROUNDS


def test_diffs(with_code):
    def read(rng):
        text = mutated(rng, rng.choice(list(test_import_diffs.FORMS.values())))
        subject_of(text)
        change_from_diff(
            sort_files(parse_diff(text, "d"), "vllm", []).inside, with_code(test_import_diffs.OLD)
        )

    assert 0 < accepted(read) < ROUNDS


def test_scripts(with_code):
    def read(rng):
        runner = ScriptRunner(lambda top: with_code(test_import_scripts.CODE), may_run=False)
        runner.effect_of(Path("s.py"), mutated(rng, test_import_scripts.HEAD + test_import_scripts.CLAMP))

    assert 0 < accepted(read) < ROUNDS


def test_the_synthesiser():
    pairs = [(case[0], case[-1]) for case in PAIRS.values()] + [
        case[:2] for case in test_synthesis.DRIFTS.values()
    ]

    def write(rng):
        old, new = (
            Document(mutated(rng, text) if rng.random() < 0.3 else text) for text in rng.choice(pairs)
        )
        synthesise(FILE, old, new)

    assert accepted(write) > 0


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize(
    "find",
    [
        f"f({', '.join(f'$$$R{n}' for n in range(30))}, b)",
        "(" * 100_000 + "a" + ")" * 100_000,
        "+".join("a" * 100_000),
        "a" * (limits.PATCH_BYTES + 1),
        "$X" + '"\\' * 200_000,
    ],
    ids=["many runs", "deep brackets", "long chain", "large patch", "open quotes"],
)
def test_a_pattern_past_a_limit_is_refused_under_a_cap(tmp_path, find):
    site = tiny_install(tmp_path / "site", {FILE: f"f(b, {', '.join('a' * 2000)})\n"})
    registry = write_patch(tmp_path / "patches", "p", {"file": FILE, "find": find, "replace": "x"})
    assert patchkit("apply", "--root", site, "--patches", registry, expect=2, preexec_fn=capped).stderr


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("large.diff", "+" * (limits.DIFF_BYTES + 1), 2),
        ("doubling.py", "s = 'ab'\n" + "s = s + s\n" * 100, 1),
        ("recursive.py", "def f():\n    f()\n    f()\nf()\n", 1),
    ],
    ids=["diff", "memory", "time"],
)
def test_an_import_past_a_limit_is_refused_under_a_cap(tmp_path, name, text, status):
    site = write_files(tiny_install(tmp_path, {}), {name: text})
    arguments = ("--id", "p", "--root", site, "--patches", tmp_path / "patches")
    assert name in patchkit("import", site / name, *arguments, expect=status, preexec_fn=capped).stderr
