"""A file on a server, seekable so that zipfile can read it, fetched by HTTP range."""

import hashlib
import io
import os
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterable
from typing import IO

from patchkit.errors import PatchkitError
from patchkit.source import progress
from patchkit.source.client import Client
from patchkit.source.parallel import parallel_map
from patchkit.source.urls import redact

Span = tuple[int, int]

# Bytes between two wanted spans that cost less than another request.
_MAX_GAP = 32 << 10
# Spans stop merging at this size, so that a large read is spread over connections.
_MAX_MERGED = 2 << 20
# The least that an unannounced read fetches: zipfile reads headers a few bytes at a time.
_READ_AHEAD = 8 << 10
_MAX_READ = 64 << 20


def coalesce(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= _MAX_GAP and end - merged[-1][0] <= _MAX_MERGED:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


class RemoteFile(io.RawIOBase):
    """For one thread at a time. From a server without ranges, it downloads the whole file once."""

    def __init__(self, client: Client, url: str, sha256: str | None) -> None:
        self._client = client
        self._url = url
        self._sha256 = sha256
        self._position = 0
        self._blocks: list[tuple[int, bytes]] = []
        self._download: IO[bytes] | None = None
        # The first byte tells the size. Not every server takes HEAD or a range counted from the end.
        probe = client.read_range(url, 0, 1)
        self._size = probe[1] if probe else self._download_all()
        self.load([(self._size - _READ_AHEAD, self._size)])

    @property
    def is_downloaded(self) -> bool:
        return self._download is not None

    def load(self, spans: Iterable[Span]) -> None:
        """Hold these spans in memory, in place of those held before."""
        if self.is_downloaded:
            return
        inside = [(max(start, 0), min(end, self._size)) for start, end in spans]
        merged = coalesce((start, end) for start, end in inside if start < end)
        answers = parallel_map(lambda span: self._client.read_range(self._url, *span), merged)
        self._blocks = []
        for (start, _), answer in zip(merged, answers, strict=True):
            if (answer[1] if answer else self._download_all()) != self._size:
                raise PatchkitError(f"{redact(self._url)} changed while it was read. Run the command again.")
            if not answer:
                return
            self._blocks.append((start, answer[0]))

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(start + size, self._size)
        if end <= start:
            return b""
        if end - start > _MAX_READ:
            raise PatchkitError(f"the zip directory of {redact(self._url)} is over {_MAX_READ >> 20} MiB.")
        while (data := self._held(start, end)) is None:
            self.load([(start, max(end, start + _READ_AHEAD))])
        self._position = end
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError("an offset lies before the start of the file")
        self._position = position
        return position

    def seekable(self) -> bool:
        return True

    def _held(self, start: int, end: int) -> bytes | None:
        if self._download:
            return os.pread(self._download.fileno(), end - start, start)
        if found := bisect_right(self._blocks, start, key=lambda block: block[0]):
            offset, data = self._blocks[found - 1]
            if end <= offset + len(data):
                return data[start - offset : end - offset]
        return None

    def _download_all(self) -> int:
        progress.note(f"downloading all of {redact(self._url)}: its server does not send ranges.")
        try:
            file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this object
        except OSError as error:
            raise PatchkitError(f"cannot make a temporary file: {error.strerror}. Set TMPDIR.") from None
        weakref.finalize(self, file.close)
        self._client.download(self._url, file)
        file.seek(0)
        actual = hashlib.sha256()
        while chunk := file.read(1 << 20):
            actual.update(chunk)
        if self._sha256 and actual.hexdigest() != self._sha256.lower():
            raise PatchkitError(
                f"{redact(self._url)} does not have the SHA-256 hash that its link states. "
                "Check the index and try again."
            )
        self._download = file
        return file.tell()
