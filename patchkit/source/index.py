"""The user's indexes, merged as pip merges them: which files of a package exist, now or when last seen."""

import json
import threading
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name
from packaging.version import Version

from patchkit.errors import PatchkitError
from patchkit.source import progress
from patchkit.source.cache import Cache
from patchkit.source.links import Entry, Link, links_of, parse_page
from patchkit.source.parallel import parallel_map
from patchkit.source.settings import Settings, load_settings
from patchkit.source.urls import is_remote, local_path, redact, without_login

if TYPE_CHECKING:
    from patchkit.source.client import Client


class Index:
    def __init__(self, package: str, index_url: str | None, offline: bool) -> None:
        try:
            self.package = canonicalize_name(package, validate=True)
        except ValueError:
            raise PatchkitError(f"{redact(package)!r} is not a package's name.") from None
        self.offline = offline
        self.cache = Cache()
        self._index_url = index_url
        self._client: Client | None = None
        self._client_lock = threading.Lock()
        self._current: list[Link] | None = None
        self._current_lock = threading.Lock()

    def client(self) -> "Client":
        # Importing requests takes longer than a whole warm read.
        from patchkit.source.client import Client

        with self._client_lock:
            self._client = self._client or Client(self._settings)
            return self._client

    def links(self) -> list[Link]:
        """What the indexes hold now, asked once a run. Offline, what they held when last asked."""
        with self._current_lock:
            if self._current is None:
                self._current = self.remembered_links() if self.offline else self._ask()
            if self._current is None:
                raise PatchkitError(
                    f"the cache in {self.cache.root} has no list of {self.package} releases for "
                    f"{self._places}. Run once without --offline, or give a wheel's path."
                )
            if not self._current:
                raise PatchkitError(
                    f"found no release of {self.package} at {self._places}. "
                    "Check the name, and --index-url or pip's index settings."
                )
            return self._current

    def remembered_links(self) -> list[Link] | None:
        """Opens no connection. None if the remote indexes have not been asked before."""
        saved = self.cache.get("listings", self._listing_name) if self.is_remote else b"[]"
        if saved is None:
            return None
        remote = [Link(name, Version(version), *rest) for name, version, *rest in json.loads(saved)]
        return self._local_links() + remote

    def url_of(self, link: Link) -> str:
        for candidate in [link] if link.url else self.links():
            if candidate.key == link.key and candidate.url:
                return candidate.url
        raise PatchkitError(f"{link.filename} has changed on the index or left it. Run the command again.")

    @property
    def is_remote(self) -> bool:
        return any(map(is_remote, self._pages))

    def _ask(self) -> list[Link]:
        pages = parallel_map(self._fetch_page, list(filter(is_remote, self._pages)))
        remote = [link for page in pages for link in page]
        local = self._local_links()
        # Finding nothing at all is a fault, such as a proxy's login page, and must not replace a good list.
        if pages and (remote or local):
            rows = [[link.filename, str(link.version), link.yanked, link.sha256, link.key] for link in remote]
            self.cache.put("listings", self._listing_name, json.dumps(rows).encode())
        return local + remote

    def _fetch_page(self, url: str) -> list[Link]:
        # An index on S3, such as PyTorch's, answers 403 for a package that it lacks.
        public_extra = url in map(self._project_page, self._settings.extra_indexes) and "@" not in url
        with progress.fetching(f"the list of {self.package} releases"):
            page = self.client().page(url, absent={403, 404} if public_extra else {404})
        if page.status == 403:
            progress.note(f"left out the extra index {redact(url)}, which answered HTTP 403.")
        if page.status != 200:
            return []
        return links_of(self.package, url, parse_page(page.url, page.content_type, page.body))

    def _local_links(self) -> list[Link]:
        local = [url for url in self._pages if not is_remote(url)]
        return [link for url in local for link in links_of(self.package, url, _read_local_page(url))]

    @cached_property
    def _settings(self) -> Settings:
        return load_settings(self._index_url)

    @cached_property
    def _pages(self) -> list[str]:
        indexes = filter(None, [*self._settings.extra_indexes, self._settings.index])
        return list(dict.fromkeys([*self._settings.find_links, *map(self._project_page, indexes)]))

    def _project_page(self, index: str) -> str:
        parts = urlsplit(index)
        return parts._replace(path=f"{parts.path.rstrip('/')}/{self.package}/").geturl()

    @property
    def _listing_name(self) -> str:
        return " ".join([self.package, *(without_login(url) for url in self._pages if is_remote(url))])

    @property
    def _places(self) -> str:
        return ", ".join(map(redact, self._pages)) or "any index (pip's no-index is set)"


def _read_local_page(url: str) -> list[Entry]:
    """An HTML file, or a folder that holds `index.html` or else the files themselves."""
    path = local_path(url)
    try:
        if (path / "index.html").is_file():
            path /= "index.html"
        if path.is_dir():
            return [Entry.at(file.as_uri()) for file in sorted(path.absolute().iterdir())]
        if path.suffix in (".html", ".htm"):
            return parse_page(path.absolute().as_uri(), "text/html", path.read_bytes())
        return [Entry.at(url)] if path.is_file() else []
    except OSError as error:
        raise PatchkitError(f"cannot read the index {redact(url)}: {error.strerror}.") from None
