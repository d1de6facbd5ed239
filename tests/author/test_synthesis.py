"""What the synthesiser writes, and that it still means the same after the code around it has changed."""

import ast
import os

import pytest

from benchmarks.replay import changed_files, replays
from benchmarks.survival import results
from benchmarks.survival_cases import draw, judge
from patchkit.author.draft import patch_of
from patchkit.author.patch_file import patch_text
from patchkit.author.synthesis import synthesise
from patchkit.plan.attempt import attempt_edits
from patchkit.plan.snapshot import Snapshot
from patchkit.rewrite.document import Document
from patchkit.rewrite.edit import Edit

FILE = "vllm/a.py"


def edits_for(old, new, file=FILE):
    """As they load from the written patch."""
    return patch_of("p", patch_text({"summary": "s"}, synthesise(file, Document(old), Document(new)))).edits


def applied(edits, text, file=FILE):
    attempt = attempt_edits(list(enumerate(edits)), Snapshot(None).with_changes({file: Document(text)}))
    return None if attempt.misses else attempt.snapshot.document(file).text


def body(*lines):
    return "def serve(request):\n" + "".join(f"    {line}\n" for line in lines)


# The base, the change, the base after upstream's drift, and what the change must make of that.
DRIFTS = {
    "keyword added, other arguments change": (
        body("out = run_model(a, b=1)"),
        body("out = run_model(a, b=1, eager=True)"),
        body("out = run_model(a, c, b=2)"),
        body("out = run_model(a, c, b=2, eager=True)"),
    ),
    "insertion, its first neighbour goes": (
        body("prepare(a)", "finish(b)"),
        body("prepare(a)", "# why", "check(a)", "finish(b)"),
        body("other = 1", "finish(b, c)"),
        body("other = 1", "# why", "check(a)", "finish(b, c)"),
    ),
    "condition changes, body drifts": (
        body("if request.is_done:", "    free(a)"),
        body("if request.is_done or aborted:", "    free(a)"),
        body("if request.is_done:", "    log()", "    free(a, b)"),
        body("if request.is_done or aborted:", "    log()", "    free(a, b)"),
    ),
    "operand added, another changes": (
        body("if request.ready and request.size == 1 and is_idle:", "    go()"),
        body("if request.ready and request.size == 1 and not padded and is_idle:", "    go()"),
        body("if request.size == 1 and is_free:", "    go()"),
        body("if request.size == 1 and not padded and is_free:", "    go()"),
    ),
    "operand added at the end, another at the start": (
        body("if request.ready or request.is_forced:", "    go()"),
        body("if request.ready or request.is_forced or late:", "    go()"),
        body("if early or request.ready or request.is_forced:", "    go()"),
        body("if early or request.ready or request.is_forced or late:", "    go()"),
    ),
    "wrapped, inside drifts": (
        body("for item in request.items:", "    send(item)"),
        body("with lock:", "    for item in request.items:", "        send(item)"),
        body("for item in request.items:", "    send(item, 1)  # upstream"),
        body("with lock:", "    for item in request.items:", "        send(item, 1)  # upstream"),
    ),
    "method chained on, the arguments drift": (
        body("logits = tl.load(row, mask=mask)"),
        body("logits = tl.load(row, mask=mask).to(tl.float32)"),
        body("logits = tl.load(row + 1, mask=mask)"),
        body("logits = tl.load(row + 1, mask=mask).to(tl.float32)"),
    ),
    "else added, body drifts": (
        body("if request.ready:", "    go()"),
        body("if request.ready:", "    go()", "else:", "    wait()"),
        body("if request.ready:", "    go(1)"),
        body("if request.ready:", "    go(1)", "else:", "    wait()"),
    ),
    "dictionary item": (
        'MODELS = {\n    "first": 1,\n    "second": 2,\n}\n',
        'MODELS = {\n    "first": 1,\n    "added": 0,  # new\n    "second": 2,\n}\n',
        'MODELS = {\n    "zero": 0,\n    "first": 5,  # theirs\n    "third": 3,\n}\n',
        'MODELS = {\n    "zero": 0,\n    "first": 5,  # theirs\n    "added": 0,  # new\n    "third": 3,\n}\n',
    ),
    "parameter": (
        "@cache\ndef serve(request, limit=1):\n    pass\n",
        "@cache\ndef serve(request, limit=1, strict=False):\n    pass\n",
        "@other\ndef serve(request, extra, limit: int = 2):\n    return 1\n",
        "@other\ndef serve(request, extra, limit: int = 2, strict=False):\n    return 1\n",
    ),
    "a reworded comment does not block the fix": (
        body("# the old explanation", "limit = compute(a)"),
        body("# the new explanation", "limit = compute(a) + 1"),
        body("# upstream's words", "limit = compute(a)"),
        body("# upstream's words", "limit = compute(a) + 1"),
    ),
    "a deletion never takes code that changed": (
        body("keep()", "validate(request)"),
        body("keep()"),
        body("keep()", "validate(request, strict=True)"),
        None,
    ),
    "a deletion under a condition spares a twin outside it": (
        body("if pooling:", "    check(params)", "    validate(request)", "    add(request)"),
        body("if pooling:", "    check(params)", "    add(request)"),
        body("validate(request)", "run(request)"),
        None,
    ),
    "a deletion under a condition, the condition drifts": (
        body("if pooling:", "    check(params)", "    validate(request)", "    add(request)"),
        body("if pooling:", "    check(params)", "    add(request)"),
        body("if runner.pools:", "    validate(request)", "    add(request, 1)"),
        body("if runner.pools:", "    add(request, 1)"),
    ),
    "a deletion under a condition, its neighbours drift": (
        body("if pooling:", "    check(params)", "    validate(request)", "    add(request)"),
        body("if pooling:", "    check(params)", "    add(request)"),
        body("if pooling:", "    first()", "    validate(request)  # theirs", "    last()"),
        body("if pooling:", "    first()", "    last()"),
    ),
    "a short statement does not land elsewhere": (
        body("if request.is_empty:", "    return None", "return 1"),
        body("if request.is_empty:", "    return []", "return 1"),
        body("if request.failed:", "    return None", "return 1"),
        None,
    ),
    "a logging call is known by its message": (
        body("logger.info('starting')"),
        body("logger.info('starting')", "warm_up()"),
        body("work()", "logger.info('finished')"),
        None,
    ),
}


@pytest.mark.parametrize(("base", "changed", "drifted", "expected"), DRIFTS.values(), ids=DRIFTS)
def test_a_change_outlives_drift_or_is_refused(base, changed, drifted, expected):
    edits = edits_for(base, changed)
    assert applied(edits, base) == changed
    assert applied(edits, drifted) == expected


def test_edits_are_scoped_and_by_syntax():
    [edit] = edits_for(
        "class C:\n  def f(self):\n    run_model(a)\n", "class C:\n  def f(self):\n    run_model(a, k=1)\n"
    )
    assert edit == Edit(FILE, "replace", "run_model($$$OTHERS, k=1)", "run_model($$$OTHERS)", "C.f")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", "x = 1\n"),
        ("x = 1\n", ""),
        ("a\na\na\n", "a\na\nb\na\n"),
        ("if a: b\n", "if a:\n    b\n    c\n"),
        ("x = 1\n", "x = 1  # why\n"),
        ("s = 'a'\n", "s = \"'''\" + '''\"\"\"\\\\\n$X'''\n"),
        ("s = 'é'\r\nt = 1\r\n", "s = 'é\x1b'\r\nt = 2\r\n"),
        ("if aaaa:\n    x\nelse:\n    y\n", "if aaaa:\n    x\nelif bbbb:\n    z\nelse:\n    y\n"),
    ],
)
def test_awkward_changes_replay(old, new):
    result = applied(edits_for(old, new), old)
    assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(new))
    assert result.count("#") == new.count("#")


def test_other_files_are_edited_by_text():
    old, new = '{\n "a": 1,\n "b": 1\n}', '{\n "a": 1,\n "b": 2\n}'
    assert applied(edits_for(old, new, "vllm/c.json"), old, "vllm/c.json") == new


def test_real_changes_between_releases_replay_on_their_base():
    files = changed_files("0.29.0", "0.30.0")[:: int(os.environ.get("PATCHKIT_TEST_EVERY", 20))]
    assert len(files) > 30
    assert [path for path in files if replays("0.29.0", "0.30.0", path) != "by syntax"] == []


def test_real_changes_carried_to_other_releases_are_never_wrong(tmp_path):
    verdicts = []
    for number, case in enumerate(draw(seed=1, count=16)):
        outcomes = results(case, tmp_path / str(number))
        verdicts += [
            judge(case, outcomes[name][0]) for name in ("patchkit import, apply", "patchkit port, apply")
        ]
    assert set(verdicts) == {"right", "refused"}


@pytest.mark.parametrize(
    "drifted",
    [
        body("stop = update(request)", "record(request)"),
        body("if masked:", "    record(request)", "stop = update(request)"),
    ],
)
def test_an_insertion_whose_neighbours_moved_apart_is_refused(drifted):
    base = body("record(request)", "stop = update(request)")
    edits = edits_for(base, base.replace("    stop", "    before = count(request)\n    stop"))
    assert applied(edits, drifted) is None


def test_no_fallback_is_written_that_could_never_serve():
    base = body("FIRST_KIND = auto()", "return FIRST_KIND")
    [edit] = edits_for(base, base.replace("    return", "    other = 1\n    return"))
    assert [each.find for each in (edit, *edit.fallbacks)].count("FIRST_KIND = auto()") == 0


def test_a_new_method_with_a_docstring_is_written_at_its_depth():
    base = "class Parser:\n    def feed(self):\n        pass\n"
    method = '\n    def close(self):\n        """One.\n\n        Two.\n        """\n'
    [edit] = edits_for(base, base + method)
    assert edit.value == method
    assert applied([edit], base) == base + method
