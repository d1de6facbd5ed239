"""Say what became of an anchor, in lines that a person can act on."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence

from patchkit.check.modules import Modules
from patchkit.check.whereabouts import Home, homes_in, namesakes
from patchkit.rewrite.by_text import find_text
from patchkit.rewrite.document import Document, Slot, child_slots, is_python
from patchkit.rewrite.edit import FILE_ACTIONS, Edit, rewrite_of
from patchkit.rewrite.failure import EditFailure
from patchkit.rewrite.lexing import NEWLINE, code_tokens, indent_at, line_number, reindent, with_newlines
from patchkit.rewrite.scope import find_scope, scope_of, slot_at
from patchkit.rewrite.search import own_expressions, scope_slots, search

_MOST_LINES = 14
_MOST_PLACES = 8
_LEAST_LIKENESS = 0.4


def anchor_offsets(document: Document, edit: Edit, scope: str) -> list[int]:
    """Where the edit's anchor matches under another `in`."""
    try:
        if edit.by_text:
            return [start for start, _ in find_text(document, edit.find, scope)]
        return [
            match.start
            for match in search(document, rewrite_of(edit.find, edit.action, edit.value).anchor, scope)
        ]
    except EditFailure:
        return []


def describe_matches(document: Document, edit: Edit, offsets: Sequence[int]) -> list[str]:
    lines = []
    for offset in offsets[:_MOST_PLACES]:
        scope = _scope_at(document, edit.file, offset)
        if scope and len(anchor_offsets(document, edit, scope)) == 1:
            advice = f'in = "{scope}" singles it out'
        else:
            advice = "no scope singles it out; add a neighbouring statement to the anchor"
        lines.append(f"{edit.file}:{line_number(document.text, offset)}: {advice}")
    return lines + [f"and {len(offsets) - _MOST_PLACES} more"] * (len(offsets) > _MOST_PLACES)


def describe_drift(modules: Modules, document: Document | None, edit: Edit) -> list[str]:
    if document is None:
        name = "/" + edit.file.rpartition("/")[2]
        same_name = [path for path in sorted(modules.paths()) if path.endswith(name)][:_MOST_PLACES]
        return _moved(modules, edit) or [f"a file of that name is at {path}" for path in same_name]
    if edit.action in FILE_ACTIONS:
        return []
    elsewhere = [
        f"the anchor now stands at {edit.file}:{line_number(document.text, offset)}"
        + (f', in = "{scope}"' if (scope := _scope_at(document, edit.file, offset)) else "")
        for offset in (anchor_offsets(document, edit, "")[:_MOST_PLACES] if edit.scope else ())
    ]
    if not edit.scope or find_scope(document, edit.scope):
        return _nearest(document, edit) + elsewhere
    return elsewhere or _moved(modules, edit) or _renamed(document, edit)


def _scope_at(document: Document, file: str, offset: int) -> str:
    try:
        return scope_of(slot_at(document, offset)) if is_python(file) else ""
    except EditFailure:
        return ""


def _whereabouts(home: Home) -> str:
    line = line_number(home.document.text, home.document.keyword_start(home.slot.node))
    return f'{home.file}:{line}, in = "{home.scope}"'


def _moved(modules: Modules, edit: Edit) -> list[str]:
    homes = namesakes(modules, edit.scope) if edit.scope else []
    holding = [home for home in homes if anchor_offsets(home.document, edit, home.scope)]
    if holding:
        return [
            f"it moved to {_whereabouts(home)}, where the anchor matches" for home in holding[:_MOST_PLACES]
        ]
    for home in homes:
        if home.scope == edit.scope or len(homes) == 1:
            nearest = _nearest(home.document, edit._replace(file=home.file, scope=home.scope))
            return [f"it moved to {_whereabouts(home)}", *nearest]
    return []


def _renamed(document: Document, edit: Edit) -> list[str]:
    homes = {home.scope: home for home in homes_in(edit.file, document)}
    close = difflib.get_close_matches(edit.scope, homes, n=1, cutoff=0.8)
    guess = [f"a similar name is at {_whereabouts(homes[scope])}" for scope in close]
    return guess + _nearest(document, edit._replace(scope=""))


def _nearest(document: Document, edit: Edit) -> list[str]:
    """The most similar code in the scope, as a diff from the anchor."""
    wanted = Counter(code_tokens(edit.find) if not edit.by_text else edit.find.split())
    best, best_span = _LEAST_LIKENESS, None
    for start, end in _text_windows(document, edit) if edit.by_text else _code_spans(document, edit):
        if end - start > 20 * len(edit.find) + 2000 and "$$$" not in edit.find:
            continue
        text = document.text[start:end]
        found = Counter(text.split() if edit.by_text else code_tokens(text))
        likeness = 2 * _size(found & wanted) / (_size(found) + _size(wanted))
        if likeness > best:
            best, best_span = likeness, (start, end)
    if best_span is None:
        return ["nothing there resembles the anchor"]
    code = with_newlines(document.text[best_span[0] : best_span[1]])
    if not edit.by_text:
        code = reindent(code, indent_at(document.text, best_span[0]), "")
    diff = list(
        difflib.unified_diff(edit.find.strip("\n").splitlines(), code.splitlines(), n=1, lineterm="")
    )[3:]
    shown = diff[:_MOST_LINES] + ["..."] * (len(diff) > _MOST_LINES)
    return [f"the nearest code is at {edit.file}:{line_number(document.text, best_span[0])}:", *shown]


def _size(words: Counter[str]) -> int:
    """Long names say more about likeness than brackets do."""
    return sum(len(word) * count for word, count in words.items() if not word.startswith("$"))


def _text_windows(document: Document, edit: Edit) -> Iterator[tuple[int, int]]:
    starts = [0, *(newline.end() for newline in NEWLINE.finditer(document.text)), len(document.text)]
    height = min(len(edit.find.strip("\n").splitlines()), 20, len(starts) - 1)
    return zip(starts, starts[height:], strict=False)


def _code_spans(document: Document, edit: Edit) -> Iterator[tuple[int, int]]:
    anchor = rewrite_of(edit.find, edit.action, edit.value).anchor
    kind = getattr(anchor.expression, "kind", None)
    pending: list[Slot] = scope_slots(document, edit.scope)
    while pending:
        slot = pending.pop(0)
        pending += child_slots(slot.node, slot)
        if kind:
            nodes = [node for node in own_expressions(slot.node) if type(node) is kind]
            yield from ((document.start(node), document.end(node)) for node in nodes)
        else:
            last = slot.block[min(slot.position + len(anchor.statements), len(slot.block)) - 1]
            yield document.start(slot.node), document.end(last)
