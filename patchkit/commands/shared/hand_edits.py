"""What was edited by hand in a target: the files that differ from what its installer and patchkit left."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from patchkit.commands.request import Request
from patchkit.commands.shared.judgement import Judgement
from patchkit.commands.shared.site import Site
from patchkit.errors import PatchkitError, Refused
from patchkit.registry.patch import VLLM, package_name
from patchkit.source import Source
from patchkit.source.installed import Installed
from patchkit.target.package import text_of

_NOT_SOURCE = re.compile(r"\.(so(\.\d+)*|pyc|orig|rej|bak|sw.)$|~$|(^|/)[.#]")


class HandEdit(NamedTuple):
    path: str
    original: bytes | None
    old: bytes | None  # The original with the applied patches.
    new: bytes


class HandEdits(NamedTuple):
    package: str
    changes: list[HandEdit]
    notes: list[str]


def find_hand_edits(site: Site, request: Request) -> HandEdits:
    """A missing file is no edit, since images are often stripped."""
    tops = {package_name(path.partition("/")[0]) for path in request.files} or {VLLM}
    site.add_packages(tops)
    if len(tops) > 1 or not tops <= site.installs.keys():
        raise PatchkitError("--file takes paths inside one installed package, such as vllm/envs.py")
    [package] = tops
    installed = site.installs[package]
    if site.interrupted:
        raise Refused("the last `apply` or `revert` was interrupted. Run it again first")

    def wanted(paths: Iterable[str]) -> list[str]:
        chosen = (
            p
            for p in paths
            if not request.files or any(f"{p}/".startswith(f"{f.rstrip('/')}/") for f in request.files)
        )
        return sorted(
            path for path in chosen if not _NOT_SOURCE.search(path) and (installed.root / path).is_file()
        )

    found = HandEdits(package, [], [])
    if modified := wanted(installed.modified):
        replay = Judgement.of_receipt(site, site.recorded({}).values()).files_of(installed)
        for path in modified:
            original = installed.read(path)
            found.changes.append(
                HandEdit(path, original, replay.get(path, original), installed.on_disk(path) or b"")
            )
    untouched = wanted(set(installed.paths()) - installed.tracked.keys())
    suspects, original_of = (
        _against_record(installed, untouched, request, found.notes)
        if installed.location.dist_info
        else _against_git(installed, untouched, request)
    )
    for path in suspects:
        original, new = original_of(path), installed.on_disk(path) or b""
        if original != new:
            found.changes.append(HandEdit(path, original, original, new))
    found.changes.sort(key=lambda change: change.path)
    return found


Originals = tuple[list[str], Callable[[str], bytes | None]]


def _against_record(installed: Installed, paths: list[str], request: Request, notes: list[str]) -> Originals:
    changed = [
        path for path in paths if path in installed.record.lines and installed.differs_from_record(path)
    ]
    unlisted = [path for path in paths if path not in installed.record.lines]
    edited = b"".join(installed.on_disk(path) or b"" for path in (*changed, *installed.modified))
    # An image's maker may have added files too. A new module that is the user's is one that their edits name.
    added = [path for path in unlisted if request.files or not edited or _module_name(path) in edited]
    notes += [
        f"{path} is not in RECORD and no edit names it; capture it with --file"
        for path in unlisted
        if path not in added
    ]

    @cache
    def release() -> Source:
        return _release(installed, request)

    def original_of(path: str) -> bytes | None:
        if path in added:
            return None
        data = release().read(path)
        if data is None or installed.record.differs(path, data):
            raise Refused(
                f"{path} is not from the release's wheel, so your edit cannot be told from its vendor's. "
                "Give the vendor's wheel with --from, or leave the file out with --file"
            )
        return data

    return [*changed, *added], original_of


def _module_name(path: str) -> bytes:
    return path.removesuffix("/__init__.py").rpartition("/")[2].partition(".")[0].encode()


def _release(installed: Installed, request: Request) -> Source:
    """The wheel that was installed, if it is still there, or else the release of that version."""
    from patchkit.commands.shared.releases import one_release
    from patchkit.source.urls import local_path

    spec = request.base
    if not spec and installed.location.dist_info:
        url = json.loads(text_of(installed.location.dist_info / "direct_url.json") or "{}").get("url", "")
        spec = url if url.startswith("file:") and url.endswith(".whl") and local_path(url).is_file() else ""
    version = (installed.package == VLLM and request.assume_version) or installed.version.partition("+")[0]
    try:
        return one_release(request, [spec or version], "--from", installed.package)
    except PatchkitError as error:
        raise PatchkitError(
            f"{error}\nthe original files are needed. Give the installed wheel with --from"
        ) from error


def _against_git(installed: Installed, paths: list[str], request: Request) -> Originals:
    if request.base:
        release = _release(installed, request)
        release.prefetch(paths)
        return paths, release.read

    def git(*arguments: str) -> bytes | None:
        done = subprocess.run(["git", "-C", installed.root, *arguments], capture_output=True)
        return None if done.returncode else done.stdout

    changed = (
        git("diff", "--name-only", "--relative", "--no-renames", "-z", "HEAD")
        if (installed.root / ".git").exists()
        else None
    )
    if changed is None:
        raise PatchkitError(
            f"{installed.root} has no RECORD or git commit to compare with. Give a release with --from"
        )
    names = set(
        (changed + (git("ls-files", "--others", "--exclude-standard", "-z") or b"")).decode().split("\0")
    )
    return [path for path in paths if path in names], lambda path: git(
        "cat-file", "--filters", f"HEAD:./{path}"
    )
