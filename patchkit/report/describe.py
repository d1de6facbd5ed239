"""A patch in words."""

from typing import Any

from patchkit.registry.patch import Patch
from patchkit.rewrite.edit import Edit


def facts_of(patch: Patch) -> dict[str, Any]:
    return {
        "id": patch.id,
        "summary": patch.summary,
        "description": patch.description,
        "package": patch.package,
        "versions": patch.versions,
        "fixed-in": patch.fixed_in,
        "platforms": list(patch.platforms),
        "requires": list(patch.requires),
        "upstream": list(patch.upstream),
        "folder": str(patch.folder),
        "tests": sorted(file.name for file in patch.folder.glob("test_*.py")) if patch.folder else [],
    }


def lines_of(patch: Patch) -> list[str]:
    facts = facts_of(patch) | {"versions": patch.versions or "any"}
    lines = [f"{facts.pop('id')}: {facts.pop('summary')}", ""]
    if description := facts.pop("description").strip():
        lines += [*description.splitlines(), ""]
    lines += [f"{key:<10} {', '.join(v) if isinstance(v, list) else v}" for key, v in facts.items() if v]
    for number, edit in enumerate(patch.edits, 1):
        lines += ["", *_edit_lines(f"edit {number}", edit)]
        for fallback in edit.fallbacks:
            lines += _edit_lines("or else", fallback)
    return lines


def _edit_lines(label: str, edit: Edit) -> list[str]:
    limits = ", ".join(filter(None, (edit.versions, *edit.needed_on)))
    lines = [f"{label}: {edit.place}" + (f" (for {limits})" if limits else "")]
    anchor = [("find-text" if edit.by_text else "find", edit.find)] if edit.find else []
    for key, code in (*anchor, (edit.action, edit.value)):
        lines += [f"  {key}:", *(f"    {line}" for line in code.strip("\n").splitlines())]
    return lines
