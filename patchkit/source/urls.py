"""URLs, and keeping their secrets out of messages and the cache."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from patchkit.errors import PatchkitError


def is_remote(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def to_url(location: str) -> str:
    """A URL or a path that the user gave, as a URL that is known to parse."""
    path = os.path.expanduser(location)
    # `user:token@host/simple` lacks its scheme, and as a path it would be shown in full.
    if os.path.exists(path) or not re.search(r"://|^file:|^[^/]*@", location):
        return Path(os.path.abspath(path)).as_uri()
    try:
        if location.startswith("file:") or (is_remote(location) and origin(location)[1]):
            urlsplit(location)
            return location
    except ValueError:
        pass
    raise PatchkitError(
        f"{redact(location)} is not a valid http, https or file URL. "
        "If it holds a password, percent-encode the password's special characters."
    )


def local_path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def redact(url: str) -> str:
    """The URL for display, without login or query. It need not parse: a mistyped URL holds secrets too."""
    return re.sub(r"[?#].*", "", re.sub(r"^(\w+://)?.*@", r"\1****@", url))
