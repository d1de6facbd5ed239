"""Where a function or class went, when an edit's `in` or `file` no longer names it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from patchkit.check.modules import Modules
from patchkit.rewrite.document import Document, Slot, is_python
from patchkit.rewrite.failure import Unwritable
from patchkit.rewrite.scope import definitions, scope_of


class Home(NamedTuple):
    file: str
    scope: str
    document: Document
    slot: Slot


def homes_in(file: str, document: Document) -> Iterator[Home]:
    """Every class and function of a file."""
    try:
        pending = list(definitions(document.tree, None))
    except Unwritable:
        return
    while pending:
        slot = pending.pop(0)
        yield Home(file, scope_of(slot), document, slot)
        pending += definitions(slot.node, slot)


def namesakes(modules: Modules, scope: str, most: int = 40) -> list[Home]:
    """Definitions anywhere in the package with the scope's last name, those with its whole path first."""
    names = [step.partition("@")[0] for step in scope.split(".")]
    defines = [re.compile(rf"(?:def|class)\s+{re.escape(name)}\b".encode()) for name in (names[0], names[-1])]
    paths = sorted(filter(is_python, modules.paths()))
    modules.prefetch(paths)
    files = []
    for path in paths:
        data = modules.read(path) or b""
        if names[-1].encode() in data and defines[1].search(data):
            files.append((not defines[0].search(data), path))
    homes = [
        home
        for _, path in sorted(files)[:most]
        for home in homes_in(path, Document.from_bytes(modules.read(path) or b"", path))
        if home.slot.node.name == names[-1]
    ]
    return sorted(homes, key=lambda home: home.scope != scope)
