"""A requests session that connects as the settings say: certificates, trusted hosts and logins."""

import os
import ssl
import threading
import warnings
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import certifi
import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3.exceptions import InsecureRequestWarning

from patchkit.errors import PatchkitError
from patchkit.source.parallel import WORKERS
from patchkit.source.settings import Settings
from patchkit.source.urls import origin


class Transport(HTTPAdapter):
    """Sees every hop of a redirect, so a login goes to the origin that it was given for and no other."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(pool_maxsize=WORKERS)
        self._settings = settings
        self._logins: dict[tuple[str, str | None, int], HTTPBasicAuth] = {}
        self._contexts: dict[bool, ssl.SSLContext] = {}
        self._lock = threading.Lock()
        if settings.trusted_hosts:
            warnings.simplefilter("ignore", InsecureRequestWarning)

    def remember_login(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.username is not None:
            login = unquote_to_bytes(parts.username), unquote_to_bytes(parts.password or "")
            self._logins[origin(url)] = HTTPBasicAuth(*login)

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        if login := self._logins.get(origin(str(request.url))):
            login(request)
        return super().send(request, *args, **kwargs)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, True)
        if host["scheme"] != "https":
            return host, pool
        verified = not self._is_trusted(request.url)
        with self._lock:
            if verified not in self._contexts:
                self._contexts[verified] = _tls_context(self._settings, verified)
        context = self._contexts[verified]
        return host, {"ssl_context": context, "cert_reqs": context.verify_mode}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The shared context verifies. requests would parse the CA bundle again for each connection."""

    def _is_trusted(self, url: str) -> bool:
        _, host, port = origin(url)
        trusted = {entry.lower().rpartition("://")[2].rstrip("/") for entry in self._settings.trusted_hosts}
        return host in trusted or f"{host}:{port}" in trusted


def _tls_context(settings: Settings, verified: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    path = os.path.expanduser(settings.cert or certifi.where())
    try:
        if not verified:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        else:
            context.load_default_certs()
            context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
        if settings.client_cert:
            path = os.path.expanduser(settings.client_cert)
            context.load_cert_chain(path)
    except OSError as error:
        raise PatchkitError(
            f"cannot load the certificates in {path}: {error.strerror}. "
            "Correct pip's cert or client-cert setting."
        ) from None
    return context
