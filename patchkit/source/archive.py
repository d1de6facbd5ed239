"""A wheel's zip archive, read under the names that its files have once installed."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import IO

from packaging.version import Version

from patchkit.errors import PatchkitError

MAX_MEMBER = 32 << 20
# A member's own header: 30 bytes, then its name and extra field of up to 65,535 bytes each.
_MAX_HEADER = 30 + 2 * 0xFFFF


@dataclass(frozen=True)
class Manifest:
    package: str
    version: str
    dist_info: str
    # The CRC-32 of each file, by path.
    checksums: dict[str, int]


def installed_path(member: str) -> str:
    return re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", member) if ".data/" in member else member


class Archive:
    def __init__(self, name: str, file: Path | IO[bytes]) -> None:
        self.name = name
        with self._reading():
            self._zip = zipfile.ZipFile(file)
        members = [member for member in self._zip.infolist() if not member.filename.endswith("/")]
        self._members = {installed_path(member.filename): member for member in members}

    def manifest(self) -> Manifest:
        folders = {path.partition("/")[0] for path in self._members}
        found = [
            name for name in folders if name.endswith(".dist-info") and f"{name}/METADATA" in self._members
        ]
        if len(found) != 1:
            raise PatchkitError(f"{self.name} is not a wheel: it must hold one .dist-info/METADATA.")
        from email.parser import BytesHeaderParser

        metadata = BytesHeaderParser().parsebytes(self.read(f"{found[0]}/METADATA"))
        with self._reading():
            version = Version(str(metadata["Version"]))
        checksums = {path: member.CRC for path, member in self._members.items()}
        return Manifest(str(metadata["Name"]), str(version), found[0], checksums)

    def is_too_large(self, path: str) -> bool:
        member = self._members[path]
        return max(member.file_size, member.compress_size) > MAX_MEMBER

    def read(self, path: str) -> bytes:
        """The file's bytes, checked against the archive's CRC."""
        if self.is_too_large(path):
            raise PatchkitError(
                f"{path} in {self.name} is larger than {MAX_MEMBER >> 20} MiB, the limit for one file. "
                "Check it on an install, with --root."
            )
        member = self._members[path]
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile cannot bound what the other methods expand to.
            raise PatchkitError(f"{path} in {self.name} is neither stored nor deflated. Repack the wheel.")
        with self._reading(), self._zip.open(member) as file:
            # With a size, zipfile stops inflating there, whatever the stream holds.
            return file.read(member.file_size + 1)

    def span(self, path: str) -> tuple[int, int]:
        """Where the file lies in the archive, its header included. May run past the archive's end."""
        member = self._members[path]
        limit = member.header_offset + _MAX_HEADER + member.compress_size
        return member.header_offset, min(limit, self._next_offsets.get(member.header_offset, limit))

    @cached_property
    def _next_offsets(self) -> dict[int, int]:
        offsets = sorted(member.header_offset for member in self._zip.infolist())
        return dict(pairwise(offsets))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
            raise PatchkitError(
                f"{self.name} is damaged or is not a wheel ({error}). Check where it came from and try again."
            ) from None
        except OSError as error:
            raise PatchkitError(f"cannot read {self.name}: {error.strerror or error}.") from None
