"""GET with retries and size limits. Every fault becomes a PatchkitError that holds no credentials."""

import re
import ssl
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import IO, TypeVar

import requests
import urllib3

from patchkit.errors import PatchkitError
from patchkit.source import progress
from patchkit.source.parallel import WORKERS
from patchkit.source.settings import Settings
from patchkit.source.transport import Transport
from patchkit.source.urls import redact, without_login

Result = TypeVar("Result")

MAX_PAGE = 64 << 20
MAX_DOWNLOAD = 4 << 30

_PAGE_TYPES = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.1, text/html;q=0.01"
)
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504, 520, 527}
_LONGEST_PAUSE = 30
_CHECK_NETWORK = "Check the network, the proxy and the index's URL, or use --offline to work from the cache."
_CHECK_LOGIN = "Check the credentials in the URL or in ~/.netrc."


@dataclass(frozen=True, repr=False)
class Page:
    status: int
    url: str
    content_type: str
    body: bytes


class _Fault(Exception):
    def __init__(self, cause: str, advice: str = _CHECK_NETWORK, *, retry: bool, wait: int = 0) -> None:
        super().__init__(f"{cause}. {advice}")
        self.retry = retry
        self.wait = wait


class Client:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._slots = threading.Semaphore(WORKERS)
        self._transport = Transport(settings)
        self._session = requests.Session()
        for prefix in ("http://", "https://"):
            self._session.mount(prefix, self._transport)
        for url in filter(None, [*settings.find_links, *settings.extra_indexes, settings.index]):
            self._transport.remember_login(url)
        weakref.finalize(self, self._session.close)

    def page(self, url: str, absent: Collection[int]) -> Page:
        """An index page. The statuses in `absent` are answers instead of faults."""

        def consume(response: requests.Response) -> Page:
            body = b"".join(_body(response, MAX_PAGE))
            return Page(response.status_code, response.url, response.headers.get("Content-Type", ""), body)

        return self._get(url, {"Accept": _PAGE_TYPES, "Cache-Control": "max-age=0"}, {200, *absent}, consume)

    def fetch(self, url: str, limit: int) -> bytes:
        return self._get(url, {}, {200}, lambda response: b"".join(_body(response, limit)))

    def read_range(self, url: str, start: int, end: int) -> tuple[bytes, int] | None:
        """The bytes from `start` up to `end` and the file's size, or None if the server has no ranges."""

        def consume(response: requests.Response) -> tuple[bytes, int] | None:
            if response.status_code == 200:
                return None
            sent = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+|\*)", response.headers.get("Content-Range", ""))
            if not sent or (int(sent[1]), int(sent[2])) != (start, end - 1):
                raise _Fault("the server sent other bytes than were asked for", retry=True)
            if sent[3] == "*":
                return None
            data = b"".join(_body(response, end - start))
            if len(data) < end - start:
                raise _Fault("the answer was cut short", retry=True)
            return data, int(sent[3])

        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        return self._get(url, headers, {200, 206}, consume)

    def download(self, url: str, file: IO[bytes]) -> None:
        def consume(response: requests.Response) -> None:
            file.seek(0)
            file.truncate()
            file.writelines(_body(response, MAX_DOWNLOAD))
            file.flush()

        self._get(url, {"Accept-Encoding": "identity"}, {200}, consume)

    def _get(
        self,
        url: str,
        headers: dict[str, str],
        expected: Collection[int],
        consume: Callable[[requests.Response], Result],
    ) -> Result:
        # urllib3's own retries end once the headers have come, and most of a fetch is the body.
        attempt = 0
        while True:
            try:
                with self._slots, self._send(url, headers) as response:
                    if response.status_code not in expected:
                        raise _status_fault(response)
                    return consume(response)
            except _Fault as error:
                fault = error
            except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
                fault = _connection_fault(error, self._settings.timeout)
            if not fault.retry or attempt >= self._settings.retries:
                raise PatchkitError(f"cannot fetch {redact(url)}: {fault}")
            time.sleep(min(max(fault.wait, 0.25 * 2**attempt), _LONGEST_PAUSE))
            attempt += 1

    def _send(self, url: str, headers: dict[str, str]) -> requests.Response:
        self._transport.remember_login(url)
        proxy = self._settings.proxy
        return self._session.get(
            without_login(url),
            headers=headers,
            proxies={"http": proxy, "https": proxy} if proxy else None,
            timeout=self._settings.timeout,
            stream=True,
        )


def _body(response: requests.Response, limit: int) -> Iterator[bytes]:
    too_large = _Fault(f"the answer is larger than {limit:,} bytes", "Check the URL.", retry=False)
    if int(response.headers.get("Content-Length", 0)) > limit:
        raise too_large
    for chunk in response.iter_content(1 << 18):
        limit -= len(chunk)
        if limit < 0:
            raise too_large
        progress.advance(len(chunk))
        yield chunk


def _status_fault(response: requests.Response) -> _Fault:
    status = response.status_code
    wait = response.headers.get("Retry-After", "")
    return _Fault(
        f"the server answered HTTP {status}",
        _CHECK_LOGIN if status in (401, 403) else _CHECK_NETWORK,
        retry=status in _PASSING_STATUSES,
        wait=int(wait) if wait.isdecimal() else 0,
    )


def _connection_fault(error: BaseException, timeout: float) -> _Fault:
    """Worded from the exception's type and the system's own text: its message may quote a secret URL."""
    cause = error
    while earlier := cause.__cause__ or cause.__context__:
        cause = earlier
    if isinstance(cause, ssl.SSLCertVerificationError):
        advice = "Name the CA bundle that signed it in PIP_CERT."
        return _Fault(f"its certificate is not trusted ({cause.verify_message})", advice, retry=False)
    if isinstance(error, requests.TooManyRedirects):
        return _Fault("it redirects without end", retry=False)
    if isinstance(error, ValueError):
        return _Fault("its URL, the proxy's URL or the answer is malformed or not supported", retry=False)
    if isinstance(cause, TimeoutError):
        return _Fault(f"no answer in {timeout:g} s", f"Raise PIP_TIMEOUT. {_CHECK_NETWORK}", retry=True)
    reason = getattr(cause, "strerror", None) or "the connection broke off"
    if isinstance(error, requests.exceptions.ProxyError):
        reason = f"the proxy failed ({reason})"
    return _Fault(reason, retry=True)
