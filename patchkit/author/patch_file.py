"""Write `patch.toml` so that it reads well and loads back to the same text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from patchkit.rewrite.edit import Edit


def _string(text: str, *, exact: bool) -> str:
    """Code goes between literal quotes where it can, since those need no escapes."""
    is_plain = all(char.isprintable() or char in "\n\t" for char in text) and "'''" not in text
    if "\n" in text and is_plain and not (exact and text.endswith("'")):
        # Code may end with one line break, which does not count; exact text may not gain one.
        return "'''\n" + text + "\n" * (not exact and not text.endswith("\n")) + "'''"
    is_literal = is_plain and '"' in text and "'" not in text and "\n" not in text
    return tomlkit.string(text, literal=is_literal).as_string()


def _line(key: str, value: Any, *, exact: bool = True) -> str:
    text = _string(value, exact=exact) if isinstance(value, str) else tomlkit.item(value).as_string()
    return f"{key} = {text}\n"


def edit_table(edit: Edit, parent: Edit | None = None) -> str:
    lines = ["\n[[edit.fallback]]\n" if parent else "\n[[edit]]\n"]
    if parent is None or (edit.file, edit.scope) != (parent.file, parent.scope):
        lines += [_line("file", edit.file), _line("in", edit.scope) * bool(edit.scope)]
    lines += [_line("versions", edit.versions) * bool(edit.versions), _line("optional", True) * edit.optional]
    lines.append(_line("introduces", list(edit.introduces)) * bool(edit.introduces))
    exact = edit.by_text or not edit.find
    if edit.find:
        lines.append(_line("find-text" if edit.by_text else "find", edit.find, exact=exact))
    lines.append(_line(edit.action, edit.shares_code or edit.value, exact=exact))
    return "".join([*lines, *(edit_table(fallback, edit) for fallback in edit.fallbacks)])


def patch_text(header: Mapping[str, Any], edits: Sequence[Edit]) -> str:
    """`header` holds the patch's other keys; empty ones are left out."""
    given = {key: value for key, value in header.items() if value}
    lines = [_line(key, value) for key, value in given.items() if not isinstance(value, dict)]
    for name, table in given.items():
        if isinstance(table, dict):
            lines += [f"\n[{name}]\n", *(_line(key, value) for key, value in table.items())]
    return "".join([*lines, *map(edit_table, edits)])
