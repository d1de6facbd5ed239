"""The text to import: from a file, standard input or a URL."""

import re
import sys
from pathlib import Path

from patchkit import limits
from patchkit.errors import PatchkitError

PULL_REQUEST = re.compile(r"(https://github\.com/[^/]+/[^/]+/pull/\d+)(\.diff|\.patch|/files|/changes|/)?")


def _decoded(data: bytes, name: str) -> str:
    if len(data) > limits.DIFF_BYTES:
        raise PatchkitError(f"{name} is larger than {limits.DIFF_BYTES >> 20} MiB. Import it in parts")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise PatchkitError(f"{name} is not UTF-8 (byte {error.start}). Save it as UTF-8") from error


def read_file(file: Path) -> str:
    with file.open("rb") as stream:
        return _decoded(stream.read(limits.DIFF_BYTES + 1), str(file))


def read_given(given: str, index_url: str | None, *, offline: bool) -> str:
    if given == "-":
        return _decoded(sys.stdin.buffer.read(limits.DIFF_BYTES + 1), "standard input")
    if "://" not in given:
        return read_file(Path(given))
    if offline:
        raise PatchkitError("--offline forbids fetching the diff. Download it, and import the file")
    from patchkit.source.client import Client
    from patchkit.source.settings import load_settings

    pull = PULL_REQUEST.fullmatch(given)
    url = pull[1] + (".patch" if pull[2] == ".patch" else ".diff") if pull else given
    return _decoded(Client(load_settings(index_url)).fetch(url, limits.DIFF_BYTES), "the download")
