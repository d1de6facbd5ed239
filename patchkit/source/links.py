"""The files of one package, as a page of the simple repository API lists them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import parse_qs, unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from patchkit.errors import PatchkitError
from patchkit.source.cache import digest
from patchkit.source.urls import is_remote, redact, without_login


@dataclass(frozen=True)
class Link:
    filename: str
    version: Version
    yanked: bool
    sha256: str | None
    # Names the file in the cache.
    key: str
    # None for a link from the cache, which keeps no URL because a URL can be a credential.
    url: str | None = field(default=None, repr=False)

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")


@dataclass(frozen=True, repr=False)
class Entry:
    """One file on a page, which may be of any package."""

    url: str
    filename: str
    sha256: str | None = None
    yanked: bool = False

    @classmethod
    def at(cls, url: str, yanked: bool = False) -> "Entry":
        parts = urlsplit(url)
        sha256 = parse_qs(parts.fragment).get("sha256", [""])[0]
        return cls(url, unquote(parts.path.rpartition("/")[2]), sha256 or None, yanked)

    def key(self, page: str) -> str:
        """A stated hash cannot be checked on part of a file, so it counts for that page alone."""
        place = without_login(page).partition("?")[0]
        return digest(place, self.filename, self.sha256 or "")


def parse_page(url: str, content_type: str, body: bytes) -> list[Entry]:
    try:
        entries = _parse_json(url, body) if "json" in content_type else _parse_html(url, body)
        return [entry for entry in entries if is_remote(entry.url) or not is_remote(url)]
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError):
        raise PatchkitError(
            f"{redact(url)} is not a page of the simple repository API, version 1. Check the index's URL."
        ) from None


def links_of(package: str, page: str, entries: Iterable[Entry]) -> list[Link]:
    links = []
    for entry in entries:
        parse = parse_wheel_filename if entry.filename.endswith(".whl") else parse_sdist_filename
        try:
            name, version = parse(entry.filename)[:2]
        except ValueError:
            continue
        if name == canonicalize_name(package):
            links.append(
                Link(entry.filename, version, entry.yanked, entry.sha256, entry.key(page), entry.url)
            )
    return links


def _parse_json(url: str, body: bytes) -> list[Entry]:
    page = json.loads(body)
    if page["meta"]["api-version"].partition(".")[0] != "1":
        raise ValueError("a later major version")
    return [
        Entry(
            urljoin(url, file["url"]),
            str(file["filename"]),
            str(file.get("hashes", {}).get("sha256") or "") or None,
            bool(file.get("yanked")),
        )
        for file in page["files"]
    ]


def _parse_html(url: str, body: bytes) -> list[Entry]:
    parser = _Anchors(url)
    parser.feed(body.decode(errors="replace"))
    return parser.entries


class _Anchors(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self.entries: list[Entry] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        href = attributes.get("href")
        if href and tag == "base":
            self._base = urljoin(self._base, href)
        elif href and tag == "a":
            self.entries.append(Entry.at(urljoin(self._base, href), "data-yanked" in attributes))
