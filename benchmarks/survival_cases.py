"""Real changes to single functions, each with a release to carry it to, and how to judge the result."""

import ast
import difflib
import random
import subprocess
import tempfile
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tests.support.releases import RELEASES, tree

MOST_CHANGED_LINES = 30


class Case(NamedTuple):
    path: str
    function: str
    base_version: str
    target_version: str
    base: str
    changed: str  # The base, with only this function as the adjacent release has it.
    target: str


def functions(text):
    """The file's outermost functions by dotted name, leaving out those that share one."""
    found = {}

    def visit(owner, prefix):
        for node in owner.body:
            if isinstance(node, ast.ClassDef):
                visit(node, f"{prefix}{node.name}.")
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                found.setdefault(prefix + node.name, []).append(node)

    visit(ast.parse(text), "")
    return {name: nodes[0] for name, nodes in found.items() if len(nodes) == 1}


@lru_cache(maxsize=64)
def _read(version, path):
    file = tree(version) / path
    return file.read_text(encoding="utf-8") if file.is_file() else ""


def _span(node):
    return slice(min(each.lineno for each in [node, *node.decorator_list]) - 1, node.end_lineno)


def _without_docstring(node):
    return [
        ast.dump(each)
        for each in [node.args, *node.decorator_list, *node.body[bool(ast.get_docstring(node)) :]]
    ]


def draw(seed, count):
    """Every pair of a function's change and a distance is about equally likely."""
    rng, cases = random.Random(seed), {}
    paths = {v: sorted(str(p.relative_to(tree(v))) for p in tree(v).glob("vllm/**/*.py")) for v in RELEASES}
    while len(cases) < count:
        at, step = rng.randrange(len(RELEASES)), rng.choice((1, -1))
        beyond = at - step * rng.randint(1, 4)
        if not (0 <= at + step < len(RELEASES) and 0 <= beyond < len(RELEASES)):
            continue
        path = rng.choice(paths[RELEASES[at]])
        texts = [_read(RELEASES[index], path) for index in (at, at + step, beyond)]
        if len(set(texts)) < 3 or not all(texts):
            continue
        try:
            olds, news, targets = map(functions, texts)
        except SyntaxError:  # Written for a newer Python than this one.
            continue
        old_lines, new_lines = (text.splitlines(keepends=True) for text in texts[:2])
        for name in sorted(olds.keys() & news.keys() & targets.keys()):
            old, new = olds[name], news[name]
            if len({ast.dump(each[name]) for each in (olds, news, targets)}) < 3 or rng.random() < 0.5:
                continue
            lines = difflib.unified_diff(old_lines[_span(old)], new_lines[_span(new)], n=0)
            size = sum(line[0] in "+-" for line in lines) - 2
            if size <= MOST_CHANGED_LINES and _without_docstring(old) != _without_docstring(new):
                changed = list(old_lines)
                changed[_span(old)] = new_lines[_span(new)]
                case = Case(path, name, RELEASES[at], RELEASES[beyond], texts[0], "".join(changed), texts[2])
                cases[path, name, at, step] = case
    return list(cases.values())[:count]


def merge_file(case):
    """What `git merge-file` makes of it, or None on a conflict."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("target", "base", "changed")]
        for file in files:
            file.write_text(getattr(case, file.name), encoding="utf-8")
        done = subprocess.run(["git", "merge-file", "-p", *files], capture_output=True, encoding="utf-8")
    return None if done.returncode else done.stdout


def _tokens(text):
    """By syntax tree, so that layout does not count; a string counts word by word."""
    words = Counter()
    for node in ast.walk(ast.parse(text)):
        for _, value in ast.iter_fields(node):
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, str):
                    words.update(each.split())
                elif not isinstance(each, ast.AST) and (each is not None or isinstance(node, ast.Constant)):
                    words[repr(each)] += 1
        if not isinstance(node, ast.expr_context):
            words[type(node)] += 1
    return words


def _delta(old, new):
    before, after = _tokens(old), _tokens(new)
    return after - before, before - after


def _outside(text, function):
    lines = text.splitlines(keepends=True)
    node = functions(text).get(function)
    if node:
        lines[_span(node)] = [" " * node.col_offset + "pass\n"]
    return ast.dump(ast.parse("".join(lines)))


def judge(case, result):
    """`result` is the file after a success, or None after a refusal."""
    if result is None:
        return "refused"
    try:
        compile(result, case.path, "exec", dont_inherit=True)
    except SyntaxError:
        return "wrong"
    merged = merge_file(case)
    if merged is not None:
        return "right" if ast.dump(ast.parse(result)) == ast.dump(ast.parse(merged)) else "wrong"
    if ast.dump(ast.parse(result)) == ast.dump(ast.parse(case.target)):
        return "unchanged"
    if _delta(case.target, result) != _delta(case.base, case.changed):
        return "wrong"
    return "right" if _outside(result, case.function) == _outside(case.target, case.function) else "elsewhere"
