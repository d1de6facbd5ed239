"""The installer's RECORD, edited line by line so that the original comes back byte for byte."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
from collections.abc import Mapping
from contextlib import suppress

from patchkit.install.journal import TEMPORARY
from patchkit.install.receipt import RecordedFile

_ALGORITHMS = {name for name in hashlib.algorithms_guaranteed if not name.startswith("shake")}


def _path_of(line: str) -> str:
    if line.startswith('"'):
        with suppress(csv.Error):  # A line that cannot be read is kept as it is.
            return next(csv.reader([line]))[0]
    return line.partition(",")[0]


def _hash(data: bytes, algorithm: str = "sha256") -> str:
    encoded = base64.urlsafe_b64encode(hashlib.new(algorithm, data).digest())
    return f"{algorithm}={encoded.decode().rstrip('=')}"


class Record:
    """RECORD as the installer left it, whatever patchkit has done to it since."""

    def __init__(self, data: bytes, state_prefix: str, files: Mapping[str, RecordedFile]) -> None:
        self._lines: list[tuple[str, str]] = []
        for raw in data.splitlines(keepends=True):
            line: str | None = raw.decode("utf-8", "surrogateescape")
            path = _path_of(line or "")
            if path in files:
                line = files[path].record_line
            if line is not None and not path.startswith(state_prefix) and not path.endswith(TEMPORARY):
                self._lines.append((path, line))
        self.lines = dict(self._lines)
        self._newline = "\r\n" if b"\r\n" in data else "\n"

    def differs(self, path: str, data: bytes) -> bool:
        """False where RECORD has no hash to compare with."""
        recorded = "".join(self.lines.get(path, "").rsplit(",", 2)[1:2]).rstrip("=")
        algorithm = recorded.partition("=")[0]
        return algorithm in _ALGORITHMS and _hash(data, algorithm) != recorded

    def with_files(self, files: Mapping[str, bytes | None]) -> bytes:
        """RECORD with these files listed; with no hash where the content is None."""

        def line(path: str) -> str:
            data, text = files[path], io.StringIO()
            columns = ("", "") if data is None else (_hash(data), len(data))
            csv.writer(text, lineterminator=self._newline).writerow([path, *columns])
            return text.getvalue()

        # New lines go first, since the last line may have no line ending.
        added = [line(path) for path in sorted(files) if path not in self.lines]
        kept = [line(path) if path in files else original for path, original in self._lines]
        return "".join(added + kept).encode("utf-8", "surrogateescape")
