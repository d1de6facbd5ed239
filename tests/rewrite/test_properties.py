"""Seeded random edits of real vLLM files, checked against the same change made on the `ast`."""

import ast
import os
import random

import pytest

from patchkit.rewrite.by_syntax import rewrite_by_syntax
from patchkit.rewrite.document import Document
from patchkit.rewrite.edit import Edit
from patchkit.rewrite.failure import Ambiguous
from patchkit.rewrite.pattern import parse_pattern
from patchkit.rewrite.search import search
from tests.support.cli import contents, patchkit, write_patch
from tests.support.releases import tree
from tests.support.tiny import tiny_install

SEEDS = range(int(os.environ.get("PATCHKIT_TEST_SEEDS", 3)))
EXPRESSIONS = [
    "new_a or new_b",
    "new_a if k else new_b",
    "-new_a",
    "lambda: new_a",
    "new_f(\n    1,  # c\n)",
    "1, new_b",
]
STATEMENTS = ["new_a = 1", "if new_a:\n    s = '''x\n y'''\nelse:\n    new_b()", "# c\nnew_a()\nnew_b()"]


def sample(rng, count):
    root = tree("0.29.0")
    files = sorted(path for path in root.glob("vllm/**/*.py") if 2_000 < path.stat().st_size < 25_000)
    chosen = [*rng.sample(files, count), root / "vllm/config/fault_tolerance.py"]  # That one has CRLF.
    return {str(path.relative_to(root)): path.read_bytes() for path in chosen}


def places(node):
    """Each list or field that holds a statement, or an expression that is read and is not in a string."""
    for field, value in ast.iter_fields(node):
        for index, child in enumerate(value if isinstance(value, list) else [value]):
            if not isinstance(child, ast.AST) or isinstance(child, ast.JoinedStr | ast.pattern):
                continue
            is_read = isinstance(child, ast.Call | ast.BinOp | ast.Compare | ast.BoolOp | ast.IfExp)
            if isinstance(child, ast.stmt) or is_read:
                yield node, field, index, child
            yield from places(child)


def random_edit(rng, path, expected):
    """An edit, and a function that makes the same change on `expected`."""
    owner, field, index, node = rng.choice(list(places(expected)))
    find, value = ast.unparse(node), getattr(owner, field)
    if isinstance(node, ast.expr):
        code = rng.choice(EXPRESSIONS)
        new = ast.parse(code).body[0].value
        if isinstance(node, ast.BinOp):  # Through metavariables, whose precedence matters as well.
            find = ast.unparse(ast.BinOp(ast.Name("$L"), node.op, node.right))
            code, new = "new_a ** $L", ast.BinOp(ast.Name("new_a", ast.Load()), ast.Pow(), node.left)
        change = (
            (lambda: value.__setitem__(index, new))
            if isinstance(value, list)
            else lambda: setattr(owner, field, new)
        )
        return Edit(path, "replace", code, find), change
    action, code = rng.choice(["replace", "insert-before", "insert-after"]), rng.choice(STATEMENTS)
    new = ast.parse(code).body
    if action == "replace" and rng.random() < 0.3:
        code, new = "", [ast.Pass()] * (len(value) == 1 and not isinstance(node, ast.If))
        if len(value) == 1 and isinstance(node, ast.If):
            return random_edit(rng, path, expected)
    elif action == "replace" and isinstance(node, ast.With | ast.For) and not getattr(node, "orelse", None):
        find = ast.unparse(node).split("\n")[0] + "\n    $$$BODY"
        code, new = "if new_a:\n  while new_b:\n    $$$BODY", ast.parse("if new_a:\n  while new_b: pass").body
        new[0].body[0].body = node.body
    span = {
        "replace": (index, index + 1),
        "insert-before": (index, index),
        "insert-after": (index + 1, index + 1),
    }
    return Edit(path, action, code, find), lambda: value.__setitem__(slice(*span[action]), new)


def edited_at_random(rng, path, data):
    """Several edits, one after another, so that later ones meet a tree that was patched in memory."""
    document, expected, edits = Document.from_bytes(data, path), ast.parse(data), []
    for _ in range(8):
        edit, change = random_edit(rng, path, expected)
        try:
            result = rewrite_by_syntax(document, edit)
        except Ambiguous:
            continue
        if result is not None:
            change()
            document = result.document
            edits.append(edit)
    return document, expected, edits


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rewritten_tree_is_the_same_change_on_the_ast(seed):
    rng, made = random.Random(seed), 0
    for path, data in sample(rng, 12).items():
        document, expected, edits = edited_at_random(rng, path, data)
        assert ast.dump(ast.parse(document.to_bytes())) == ast.dump(expected), (path, edits)
        assert ast.dump(document.tree) == ast.dump(expected)
        made += len(edits)
    assert made > 50


@pytest.mark.parametrize("seed", SEEDS)
def test_reformatting_changes_no_verdict(seed):
    rng = random.Random(seed)
    for path, data in sample(rng, 8).items():
        original = Document.from_bytes(data, path)
        reformatted = Document(ast.unparse(original.tree).replace("\n", "\r\n"))
        for _ in range(10):
            anchor = parse_pattern(random_edit(rng, path, original.tree)[0].find)
            assert len(search(original, anchor)) == len(search(reformatted, anchor)) > 0


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_apply_then_revert_is_the_identity(seed, tmp_path):
    rng = random.Random(seed)
    files = sample(rng, 10)
    site = tiny_install(tmp_path / "site", files)
    before, patched = contents(site), {}
    for number, (path, data) in enumerate(files.items()):
        document, _, edits = edited_at_random(rng, path, data)
        patched[path] = document.to_bytes()
        write_patch(
            tmp_path / "patches",
            f"p{number}",
            *({"file": path, "find": e.find, e.action: e.value} for e in edits),
        )
    patchkit("apply", "--root", site, "--patches", tmp_path / "patches", "--skip-link-check")
    assert {path: (site / path).read_bytes() for path in files} == patched != files
    patchkit("revert", "--root", site)
    assert contents(site) == before
