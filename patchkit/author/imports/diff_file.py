"""A unified diff as people get it, from git, a mail or a pull request."""

from __future__ import annotations

import ast
import email
import email.policy
import re
from typing import NamedTuple

from unidiff import constants, errors, patch

from patchkit.errors import PatchkitError
from patchkit.rewrite.lexing import with_newlines

_INSTALL_PREFIX = re.compile(r"^.*/(site|dist)-packages/")
_SIDE_PREFIX = re.compile(r"^([abciow12]|\.)/")
_STRAY_LINE = re.compile(r"\+(?!\+\+ )|-(?!-- |- ?$)")
_LINK_MODES = ("120000", "160000")


class Hunk(NamedTuple):
    old: list[str]
    new: list[str]
    position: int  # Of its first line in the file that the diff was made from, counted from 0.
    heading: str
    line: int  # In the diff.


class FileDiff(NamedTuple):
    old_path: str | None
    new_path: str | None
    hunks: list[Hunk]
    is_binary: bool
    is_copy: bool

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""


def parse_diff(text: str, name: str) -> list[FileDiff]:
    lines = re.findall(r".*\n", with_newlines(text).removesuffix("\n") + "\n")
    try:
        parsed = patch.PatchSet(lines)
    except (errors.UnidiffParseError, ValueError, IndexError) as error:
        raise PatchkitError(
            f"{name} is not a well-formed unified diff: {str(error).strip()}. Save it again from its source"
        ) from error
    if not parsed or any(line.startswith(("diff --cc", "@@@ ")) for line in lines):
        raise PatchkitError(
            f"{name} holds no unified diff. Use `git diff --no-color`, or a pull request's .diff"
        )
    return [_file_diff(file, lines, name) for file in parsed]


def _file_diff(file: patch.PatchedFile, lines: list[str], name: str) -> FileDiff:
    hunks = [_hunk(hunk, lines, name) for hunk in file]
    info = "".join(file.patch_info or ())
    old, new = _path(file.source_file), _path(file.target_file)
    if old and new and "\nrename from " not in info and "\ncopy from " not in info:
        # `diff -u` names two copies of one file, such as x.py.orig and x.py.
        old = new = min(
            old, new, key=lambda path: (path.endswith((".orig", ".new", ".bak", "~")), "vllm/" not in path)
        )
    is_link = file.target_mode in _LINK_MODES or file.source_mode in _LINK_MODES
    return FileDiff(old, new, hunks, file.is_binary_file or is_link, "\ncopy from " in info)


def _hunk(hunk: patch.Hunk, lines: list[str], name: str) -> Hunk:
    old: list[str] = []
    new: list[str] = []
    sides: list[list[str]] = []
    numbers = [line.diff_line_no for line in hunk if line.diff_line_no]
    for line in hunk:
        if line.line_type == "\\":
            for side in sides:
                side[-1] = side[-1].removesuffix("\n")
        elif line.line_type:
            sides = [old] * (not line.is_added) + [new] * (not line.is_removed)
            for side in sides:
                side.append(line.value)
    # unidiff stops at the counts in the @@ line, and would drop what a hand edit added beyond them.
    following = (
        line for line in lines[max(numbers, default=len(lines)) :][:20] if not line.startswith((" ", "\\"))
    )
    if _STRAY_LINE.match(next(following, "")):
        raise PatchkitError(
            f"{name}, line {numbers[0] - 1}: the hunk is longer than its @@ line says. Make the diff again"
        )
    position = hunk.source_start - bool(hunk.source_length)
    return Hunk(old, new, position, hunk.section_header.strip(), min(numbers, default=1) - 1)


def _path(name: str) -> str | None:
    if re.fullmatch(r'"([ !#-\[\]-~]|\\[0-3][0-7][0-7]|\\[tn"\\])*"', name):  # As git quotes unusual names.
        name = ast.literal_eval(f"b{name}").decode("utf-8", "replace")
    if name == constants.DEV_NULL:
        return None
    name = _INSTALL_PREFIX.sub("", _SIDE_PREFIX.sub("", name.rstrip()))
    # `diff -ru old/vllm new/vllm`, but not tests/vllm.
    top, _, rest = name.partition("/")
    is_a_copy_of_the_tree = rest.startswith("vllm/") and top not in (
        "vllm",
        "tests",
        "docs",
        "benchmarks",
        "examples",
    )
    return rest if is_a_copy_of_the_tree else name


def subject_of(text: str) -> str:
    """The first mail's subject without its [PATCH] tag; empty for a bare diff."""
    head = with_newlines(text[:10_000]).partition("\n\n")[0]
    if not head.startswith(("From", "Subject:")):
        return ""
    subject = str(email.message_from_string(head, policy=email.policy.default).get("Subject", ""))
    return " ".join(re.sub(r"^\[PATCH[^]]*\]", "", subject).split())
