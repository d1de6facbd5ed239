"""A name that a patch adds must still be free: a later release may use it for something of its own."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Any

from patchkit.check.links.scopes import Scope
from patchkit.rewrite.document import Document
from patchkit.rewrite.edit import Edit
from patchkit.rewrite.failure import Taken
from patchkit.rewrite.lexing import line_number
from patchkit.rewrite.scope import find_scope


def owners_of(document: Document, scope: str) -> list[Any]:
    return [slot.node for slot in find_scope(document, scope)] if scope else [document.tree]


def binders(*owners: Any) -> dict[str, list[ast.AST]]:
    """The statements that bind each name of these modules, classes or functions, `self.NAME` included."""
    found: dict[str, list[ast.AST]] = defaultdict(list)
    for scope in (Scope(owner, "") for owner in owners):
        for name, bindings in scope.bindings.items():
            found[name] += (binding.statement for binding in bindings)
        for node in ast.walk(scope.node) if scope.is_function else ():
            if isinstance(node, ast.Assign | ast.AnnAssign):
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if isinstance(target, ast.Attribute) and getattr(target.value, "id", "") == "self":
                        found[f"self.{target.attr}"].append(node)
    return dict(found)


def added_names(old: dict[str, list[ast.AST]], new: dict[str, list[ast.AST]]) -> list[str]:
    """Not imported ones: releases often gain the same import, and twice does no harm."""
    return [
        name
        for name, statements in new.items()
        if name not in old
        and name != "_"
        and not all(isinstance(each, ast.Import | ast.ImportFrom) for each in statements)
    ]


def check_names_are_free(document: Document, edit: Edit) -> None:
    bound = binders(*owners_of(document, edit.scope))
    for name in edit.introduces:
        if name in bound:
            line = line_number(document.text, document.start(bound[name][0]))
            raise Taken(
                f"it introduces `{name}`, which line {line} binds already. "
                "If that is the same fix, set `fixed-in`; if not, rename the patch's"
            )
