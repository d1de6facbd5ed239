"""The patch format: a table in, a `Patch` or every complaint about it out."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier
from packaging.version import InvalidVersion, Version

from patchkit.errors import PatchkitError
from patchkit.registry.patch import PLATFORMS, VLLM, FixedIf, Patch, package_name
from patchkit.registry.versions import specifier
from patchkit.rewrite.by_text import changes_only_comments
from patchkit.rewrite.document import is_python
from patchkit.rewrite.edit import ANCHORED_ACTIONS, DELETE, FILE_ACTIONS, RENAME, REPLACE, Edit
from patchkit.rewrite.pattern import Pattern, PatternError, parse_pattern
from patchkit.rewrite.scope import SCOPE
from patchkit.rewrite.shape import ANONYMOUS

ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
RESERVED_IDS = ("all", "builtin")
_ACTIONS = (*ANCHORED_ACTIONS, *FILE_ACTIONS)
_FALLBACK_KEYS = ("file", "in", "find", "find-text", "versions", *_ACTIONS)
_PATCH_KEYS = (
    *("summary", "description", "package", "versions", "fixed-in", "fixed-if"),
    *("upstream", "requires", "platforms", "edit"),
)


def suggestion(word: str, known: Any) -> str:
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""


def check_id(patch_id: str) -> None:
    if not ID.fullmatch(patch_id) or patch_id in RESERVED_IDS:
        raise PatchkitError(
            f"`{patch_id}` cannot be a patch's id. Use letters, digits, `-`, `_` and `.`, "
            "and neither `all` nor `builtin`"
        )


def path_problem(path: str) -> str:
    """Why a patch or a receipt may not name this file; empty if it may."""
    parts = path.split("/")
    if any(part in ("", ".", "..") for part in parts) or "\\" in path or not path.isprintable():
        return "must be a plain relative path inside the package, such as vllm/envs.py"
    if parts[0].endswith(".dist-info") or any(p == "__pycache__" or p.startswith(".patchkit") for p in parts):
        return "is metadata or bytecode, which a patch cannot change"
    return ""


def patch_from_table(patch_id: str, body: dict[str, Any], origin: str, folder: Path | None = None) -> Patch:
    problems: list[str] = []
    table = _Table(body, "", _PATCH_KEYS, problems)
    package = package_name(table.text("package") or VLLM)
    if not ID.fullmatch(package):
        table.complain("package", 'must be a distribution\'s name, such as "triton"')
    edits = table.tables("edit", (*_FALLBACK_KEYS, "fallback", "optional", "needed-on", "introduces"))
    if not edits and "edit" not in body:
        table.complain("edit", "is missing. Add at least one [[edit]] table")
    patch = Patch(
        id=patch_id,
        summary=table.text("summary", required=True),
        edits=tuple(_edit(each, package) for each in edits),
        body=body,
        description=table.text("description"),
        package=package,
        versions=table.range("versions"),
        fixed_in=table.version("fixed-in"),
        fixed_if=_fixed_if(table, package),
        upstream=table.texts("upstream"),
        requires=table.texts("requires"),
        platforms=table.platforms("platforms"),
        folder=folder,
    )
    if problems:
        raise PatchkitError("\n".join(f"{origin}: {problem}" for problem in problems))
    return patch


def _fixed_if(patch: _Table, package: str) -> FixedIf | None:
    if "fixed-if" not in patch.values:
        return None
    if not isinstance(patch.values["fixed-if"], dict):
        patch.complain("fixed-if", "must be one table. Write [fixed-if], with `file`, `in` and `find`")
        return None
    table = _Table(
        patch.values["fixed-if"], "[fixed-if]: ", ("file", "in", "find", "find-text"), patch.problems
    )
    file = table.path("file", package)
    if "find-text" in table.values and "find" not in table.values:
        return FixedIf(file, table.scope(file), table.text("find-text", required=True), by_text=True)
    if "find-text" in table.values:
        table.complain("find-text", "does not go with `find`. Keep one")
    table.anchor(file)
    return FixedIf(file, table.scope(file), table.text("find", required=True))


def _edit(table: _Table, package: str, parent: Edit | None = None) -> Edit:
    given = table.values
    file = parent.file if parent and "file" not in given else table.path("file", package)
    scope = parent.scope if parent and not {"file", "in"} & set(given) else table.scope(file)
    actions = [key for key in _ACTIONS if key in given]
    anchors = [key for key in ("find", "find-text") if key in given]
    if len(actions) != 1:
        found = f"has {' and '.join(actions)}" if actions else "has no action"
        table.problems.append(f"{table.label}{found}. Give exactly one of {', '.join(_ACTIONS)}")
        return Edit(file, REPLACE, "")
    action = actions[0]
    shares_code = parent is not None and given[action] is True and action in ANCHORED_ACTIONS
    if parent and shares_code:
        table.values = {**given, action: parent.value}
    value = table.path(action, package) if action == RENAME else table.text(action)
    edit = Edit(file, action, value, scope=scope, versions=table.range("versions"), shares_code=shares_code)

    if action in FILE_ACTIONS:
        for key in {"find", "find-text", "in"} & set(given):
            table.complain(key, f"does not go with `{action}`, which acts on the whole file. Remove it")
        if action == DELETE and not re.fullmatch("[0-9a-f]{64}", value):
            table.complain(action, "must be the SHA-256 of the file to delete, as sha256sum prints it")
    elif len(anchors) != 1:
        table.problems.append(f"{table.label}needs exactly one of `find` and `find-text`")
    else:
        edit = edit._replace(find=table.text(anchors[0], required=True), by_text=anchors[0] == "find-text")
        if action != REPLACE and not value.strip("" if edit.by_text else None):
            table.complain(action, "is empty. Give the code to insert")
        if not edit.by_text:
            _check_variables(table, action, table.anchor(file), table.pattern(action))
    if parent:
        return edit
    if given.get("optional", False) is not False:
        if given["optional"] is not True or "fallback" in given or not changes_only_comments(edit):
            table.complain("optional", "can only be true, on a find-text edit that changes just comments")
        edit = edit._replace(optional=True)
    introduces = table.texts("introduces")
    if introduces and "find" not in given:
        table.complain("introduces", "needs `find`. Remove it")
    for name in introduces:
        if not name.removeprefix("self.").isidentifier():
            table.complain("introduces", f'has `{name}`. Give names such as "size" or "self.size"')
    return edit._replace(
        introduces=introduces,
        needed_on=table.platforms("needed-on"),
        fallbacks=tuple(_edit(t, package, edit) for t in table.tables("fallback", _FALLBACK_KEYS)),
    )


def _check_variables(table: _Table, action: str, anchor: Pattern | None, new: Pattern | None) -> None:
    if anchor is None or new is None:
        return
    bound = {name for name in anchor.variables if name.lstrip("$") != ANONYMOUS}
    for name in sorted(bound):
        if f"$${name}" in bound:
            table.complain("find", f"uses both {name} and $${name}. Rename one of them")
    for name in sorted(new.variables - bound):
        table.complain(action, f"uses {name}, which `find` does not bind.{suggestion(name, bound)}")


class _Table:
    """Reads typed values, and notes each fault instead of stopping at the first."""

    def __init__(
        self, values: dict[str, Any], label: str, keys: tuple[str, ...], problems: list[str]
    ) -> None:
        self.values, self.label, self.problems = values, label, problems
        for key in values:
            if key not in keys:
                misplaced = label and key in _PATCH_KEYS
                hint = " Move it above the first table." if misplaced else suggestion(key, keys)
                self.complain(key, f"is not a known key.{hint or ' Known here: ' + ', '.join(keys)}")

    def complain(self, key: str, problem: str) -> None:
        self.problems.append(f"{self.label}`{key}` {problem}")

    def text(self, key: str, *, required: bool = False) -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str):
            self.complain(key, "must be a string. Put it in quotes")
            return ""
        if required and not value.strip():
            self.complain(key, "is empty. Give it a value" if key in self.values else "is missing. Add it")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        values = self.values.get(key, [])
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            self.complain(key, f'must be a list of strings. Write {key} = ["..."]')
            return ()
        return tuple(values)

    def platforms(self, key: str) -> tuple[str, ...]:
        platforms = self.texts(key)
        for platform in platforms:
            if platform not in PLATFORMS:
                self.complain(key, f"has `{platform}`. Choose from {', '.join(PLATFORMS)}")
        return platforms

    def tables(self, key: str, keys: tuple[str, ...]) -> list[_Table]:
        values = self.values.get(key)
        if values is None:
            return []
        if not isinstance(values, list) or not values or not all(isinstance(each, dict) for each in values):
            name = "edit.fallback" if self.label else key
            self.complain(key, f"must be a list of tables. Write [[{name}]], with double brackets")
            return []
        return [
            _Table(each, f"{self.label}{key} {n}: ", keys, self.problems) for n, each in enumerate(values, 1)
        ]

    def range(self, key: str) -> str:
        text = self.text(key)
        try:
            for clause in specifier(text):
                Version(clause.version.removesuffix(".*"))
        except (InvalidSpecifier, InvalidVersion):
            self.complain(
                key, f'is not a version range: `{text}`. Write it like ">=0.28,<0.31" or "==0.29.0"'
            )
        return text

    def version(self, key: str) -> str:
        text = self.text(key)
        try:
            return text and str(Version(text))
        except InvalidVersion:
            self.complain(key, f'is not a version: `{text}`. Write it like "0.31.0"')
            return ""

    def path(self, key: str, package: str) -> str:
        path = self.text(key, required=True)
        if path and (problem := path_problem(path)):
            self.complain(key, f"{problem}: `{path}`")
        elif path and package == VLLM and not path.startswith("vllm/"):
            self.complain(key, f"is outside the package: `{path}`. Start it with vllm/, or set `package`")
        return path

    def scope(self, file: str) -> str:
        scope = self.text("in")
        if scope and not SCOPE.fullmatch(scope):
            self.complain("in", f'must be a dotted path such as "Class.method", not `{scope}`')
        elif scope and file and not is_python(file):
            self.complain("in", "needs a Python file. Remove it")
        return scope

    def pattern(self, key: str) -> Pattern | None:
        code = self.values.get(key)
        try:
            return parse_pattern(code) if isinstance(code, str) else None
        except PatternError as error:
            self.complain(key, str(error))
            return None

    def anchor(self, file: str) -> Pattern | None:
        if file and not is_python(file):
            self.complain("find", "needs a Python file. Use find-text")
            return None
        anchor = self.pattern("find")
        if anchor and not anchor.weight and self.values["find"].strip():
            self.complain("find", "has no code to match. For a comment, use find-text")
        return anchor
