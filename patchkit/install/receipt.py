"""What patchkit did to one package. It has no timestamp or absolute path, so that builds reproduce."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from patchkit import limits
from patchkit.errors import PatchkitError
from patchkit.plan.verdict import State, Verdict
from patchkit.registry.patch import package_name
from patchkit.registry.schema import ID, path_problem

FORMAT = 1
RECEIPT = "receipt.json"
ORIGINALS = "originals"
_SHA256 = re.compile("[0-9a-f]{64}")


def digest(data: bytes | None) -> str | None:
    """None stands for a file that does not exist."""
    return None if data is None else hashlib.sha256(data).hexdigest()


class Options(NamedTuple):
    """What the last `apply` was asked to do."""

    selected: tuple[str, ...] = ()
    allow_unverified: tuple[str, ...] = ()
    allow_empty: bool = False
    skip_link_check: bool = False
    assume_version: str = ""
    platform: str = ""


class RecordedPatch(NamedTuple):
    verdict: Verdict
    package: str
    body: dict[str, Any]


class RecordedFile(NamedTuple):
    original: str | None
    patched: str | None
    mode: int
    record_line: str | None  # As the installer wrote it.
    earlier: tuple[str | None, ...] = ()  # What an unfinished run may have left in place.

    def knows(self, found: str | None) -> bool:
        return found in (self.original, self.patched, *self.earlier)


class Receipt(NamedTuple):
    version: str
    options: Options
    patches: tuple[RecordedPatch, ...]
    fingerprint: str  # Of all that the plan was made from. While it stays the same, so does the plan.
    files: dict[str, RecordedFile]
    folders: tuple[str, ...] = ()  # Those that patchkit made.
    complete: bool = True
    packages: tuple[str, ...] = ()  # The others that an unfinished run was writing to.

    def to_bytes(self) -> bytes:
        patches = [
            {
                "id": v.id,
                "package": package,
                "state": v.state.value,
                "reason": v.reason,
                "files": v.files,
                "body": body,
            }
            for v, package, body in self.patches
        ]
        content = {
            "format": FORMAT,
            **self._asdict(),
            "options": self.options._asdict(),
            "patches": patches,
            "files": {path: file._asdict() for path, file in self.files.items()},
        }
        content["checksum"] = _checksum(content)
        return json.dumps(content, indent=1, sort_keys=True).encode() + b"\n"


def _checksum(content: dict[str, Any]) -> str | None:
    return digest(json.dumps(content, sort_keys=True).encode())


def read_receipt(state: Path) -> Receipt | None:
    file = state / RECEIPT
    if not file.exists():
        return None
    try:
        if file.stat().st_size > limits.RECEIPT_BYTES:
            raise ValueError("it is too large")
        content = json.loads(file.read_bytes())
        if content["format"] > FORMAT:
            raise PatchkitError(
                f"{file} was written by a newer patchkit (format {content['format']}). Upgrade patchkit"
            )
        if content.pop("checksum") != _checksum(content):
            raise ValueError("its checksum is wrong")
        return _checked(_from_json(content))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise unusable(state, f"damaged ({error})") from error


def unusable(state: Path, how: str) -> PatchkitError:
    return PatchkitError(
        f"{state / RECEIPT} is {how}, so the original files are not known. Reinstall the package "
        f"(pip install --force-reinstall --no-deps); in a checkout, restore the files and delete {state}"
    )


def _from_json(content: dict[str, Any]) -> Receipt:
    def tuples(values: dict[str, Any]) -> dict[str, Any]:
        return {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}

    del content["format"]
    content["options"] = Options(**tuples(content["options"]))
    content["files"] = {path: RecordedFile(**tuples(file)) for path, file in content["files"].items()}
    content["patches"] = [
        RecordedPatch(
            Verdict(p["id"], State(p["state"]), p["reason"], tuple(p["files"])), p["package"], {**p["body"]}
        )
        for p in content["patches"]
    ]
    return Receipt(**tuples(content))


def _checked(receipt: Receipt) -> Receipt:
    """A receipt decides what is written where, so it must be as tame as a patch."""
    options, files = receipt.options, receipt.files.values()
    verdicts = [patch.verdict for patch in receipt.patches]
    paths = [*receipt.files, *receipt.folders, *(path for verdict in verdicts for path in verdict.files)]
    if any(map(path_problem, paths)):
        raise ValueError("it names a file outside the package")
    packages = [*receipt.packages, *{patch.package for patch in receipt.patches}]
    names = [*packages, *options.selected, *options.allow_unverified, *(verdict.id for verdict in verdicts)]
    if not all(map(ID.fullmatch, names)) or packages != [*map(package_name, packages)]:
        raise ValueError("it has a bad name")
    for file in files:
        hashes = (each for each in (file.original, file.patched, *file.earlier) if each is not None)
        if not all(map(_SHA256.fullmatch, hashes)) or file.mode != file.mode & 0o7777:
            raise ValueError("it has a bad hash or mode")
    texts = [receipt.version, options.assume_version, options.platform, *(v.reason for v in verdicts)]
    texts += (file.record_line for file in files if file.record_line is not None)
    "".join(texts).encode("utf-8", "surrogateescape")  # Raises unless all of it is text.
    return receipt
