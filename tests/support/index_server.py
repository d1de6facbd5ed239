"""A package index on loopback that serves wheels by range, records each request and fails on demand."""

import base64
import hashlib
import json
import re
import threading
import zipfile
from dataclasses import dataclass, field
from email.message import Message
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit


def make_wheel(folder, version, files=None, *, package="vllm", tag="py3-none-any"):
    """A small wheel with a true RECORD. `which.txt` holds the wheel's file name."""
    path = Path(folder) / f"{package}-{version}-{tag}.whl"
    info = f"{package}-{version}.dist-info"
    members = {
        f"{package}/__init__.py": f"VERSION = {version!r}\n",
        f"{package}/which.txt": path.name,
        **(files or {}),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n",
    }
    record = [f"{info}/RECORD,,"]
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            archive.writestr(name, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record.append(f"{name},sha256={digest},{len(data)}")
        archive.writestr(f"{info}/RECORD", "\n".join(record))
    return path


@dataclass
class Request:
    target: str
    headers: Message

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    # Close the connection after this many bytes of the body.
    cut_at: int | None = None
    # Send nothing until the server stops.
    stall: bool = False


class IndexServer:
    """`fault` may be a function of a request and its proper reply that returns another reply, or None."""

    def __init__(self, tls=None):
        self.files = {}
        self.json = True
        self.ranges = True
        self.hashes = True
        self.login = None
        self.link_query = ""
        self.fault = None
        self.requests = []
        self.connections = 0
        self.bytes_sent = 0
        self.stopped = threading.Event()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.index = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.base = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.base}/simple"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, path, yanked=False, sha256=None):
        """List a file, and return its URL."""
        self.files[path.name] = path, yanked, sha256 or hashlib.sha256(path.read_bytes()).hexdigest()
        return f"{self.base}/files/{quote(path.name)}"

    def forget_traffic(self):
        self.requests, self.connections, self.bytes_sent = [], 0, 0

    def answer(self, request):
        reply = self._proper_reply(request)
        with self._lock:
            reply = (self.fault and self.fault(request, reply)) or reply
            self.requests.append(request)
            self.bytes_sent += len(reply.body)
        return reply

    def _proper_reply(self, request):
        expected = self.login and f"Basic {base64.b64encode(self.login.encode()).decode()}"
        if expected and request.headers["Authorization"] != expected:
            return Reply(401)
        if project := re.fullmatch(r"/simple/([^/]+)/", request.path):
            return self._page(project[1].replace("-", "_"))
        name = request.path.removeprefix("/files/")
        return self._file(self.files[name][0], request) if name in self.files else Reply(404)

    def _page(self, project):
        files = [
            {
                "filename": name,
                "url": f"../../files/{quote(name)}{self.link_query}",
                "hashes": {"sha256": sha256} if self.hashes else {},
                "yanked": yanked,
            }
            for name, (_, yanked, sha256) in self.files.items()
            if name.startswith(f"{project}-")
        ]
        if not files:
            return Reply(404)
        if self.json:
            body = json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": files})
            return Reply(200, body.encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"})
        body = "<!DOCTYPE html><html><body>"
        for file in files:
            fragment = "".join(f"#{name}={value}" for name, value in file["hashes"].items())
            yanked = " data-yanked" if file["yanked"] else ""
            body += f'<a href="{escape(file["url"] + fragment)}"{yanked}>{file["filename"]}</a><br>'
        return Reply(200, body.encode(), {"Content-Type": "text/html"})

    def _file(self, path, request):
        if not self.ranges or "Range" not in request.headers:
            return Reply(200, path.read_bytes())
        size = path.stat().st_size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"])
        if not wanted or int(wanted[1]) >= size:
            return Reply(416)
        first, last = int(wanted[1]), min(int(wanted[2]), size - 1)
        with open(path, "rb") as file:
            file.seek(first)
            return Reply(206, file.read(last + 1 - first), {"Content-Range": f"bytes {first}-{last}/{size}"})


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def verify_request(self, request, client_address):
        self.index.connections += 1
        return True


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except OSError:
            self.close_connection = True  # Clients hang up on replies that they refuse.

    def do_GET(self):
        index = self.server.index
        reply = index.answer(Request(self.path, self.headers))
        if reply.stall:
            index.stopped.wait(30)
        self.close_connection = index.stopped.is_set() or reply.cut_at is not None
        if index.stopped.is_set():
            return
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body[: reply.cut_at])

    def log_message(self, *args):
        pass
