"""An index that fails gives an error or is tried again, and leaves nothing wrong in the cache."""

import itertools
import os
import pty
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import pytest

from patchkit.errors import PatchkitError
from patchkit.source.releases import open_releases
from tests.support.index_server import Reply, make_wheel

A = "vllm/a.py"
OPEN = [sys.executable, "-c", "from patchkit.source.releases import open_releases; open_releases(['1.0'])"]

PASSING = {
    "HTTP 503": lambda reply: Reply(503),
    "HTTP 429": lambda reply: Reply(429),
    "broke off": lambda reply: replace(reply, cut_at=len(reply.body) // 2),
}
LASTING = {
    "HTTP 401": lambda reply: Reply(401),
    "HTTP 404|found no release": lambda reply: Reply(404),
}


def read(**options):
    return open_releases(["1.0"], wanted=[A], **options)[0].read(A)


def on_request(number, change):
    count = itertools.count()
    return lambda request, reply: change(reply) if next(count) == number else None


@pytest.fixture(autouse=True)
def release(publish):
    publish("1.0")


@pytest.fixture
def pauses(monkeypatch):
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


@pytest.fixture
def each_request(index, tmp_path, monkeypatch):
    """The number of each request of a cold run, with an empty cache each time."""
    read()

    def numbers(count):
        for number in range(count):
            monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / f"cache-{number}"))
            yield number

    assert len(index.requests) >= 4
    return numbers(len(index.requests))


@pytest.mark.parametrize("message", PASSING)
def test_a_passing_fault_at_any_request_is_retried(message, each_request, index, pauses, monkeypatch):
    monkeypatch.setenv("PIP_RETRIES", "1")
    for number in each_request:
        index.fault = on_request(number, PASSING[message])
        assert read() == b"A = 1\n"
        assert len(pauses) == number + 1


@pytest.mark.parametrize("message", PASSING | LASTING)
def test_a_fault_at_any_request_is_an_error_and_the_next_run_is_right(message, each_request, index):
    for number in each_request:
        index.fault = on_request(number, (PASSING | LASTING)[message])
        with pytest.raises(PatchkitError, match=message):
            read()
        assert read() == b"A = 1\n"


def test_retries_back_off_honour_retry_after_and_end(index, pauses, monkeypatch):
    monkeypatch.setenv("PIP_RETRIES", "4")
    waits = iter(["0", "0", "7", "86400", "0"])
    index.fault = lambda request, reply: Reply(503, headers={"Retry-After": next(waits)})
    with pytest.raises(PatchkitError, match="HTTP 503"):
        read()
    assert pauses == [0.25, 0.5, 7, 30]


def test_a_refused_login_is_not_retried(index, monkeypatch):
    monkeypatch.setenv("PIP_RETRIES", "4")
    index.login = "user:password"
    with pytest.raises(PatchkitError, match=r"HTTP 401.*credentials"):
        read()
    assert len(index.requests) == 1


def test_wrong_bytes_never_reach_the_cache(index, publish):
    publish("1.0", a=os.urandom(3000))
    expected = open_releases([str(index.files["vllm-1.0-py3-none-any.whl"][0])])[0].read(A)
    [source] = open_releases(["1.0"])
    index.fault = lambda request, reply: replace(reply, body=reply.body[:1000] + b"flip" + reply.body[1004:])
    with pytest.raises(PatchkitError, match="Bad CRC"):
        source.read(A)
    index.fault = None
    assert read() == source.read(A) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda reply: replace(reply, headers={}), "other bytes than were asked for"),
        (lambda reply: replace(reply, headers={"Content-Range": "bytes 0-9/99"}), "other bytes"),
        (lambda reply: replace(reply, body=reply.body[:-1]), "cut short"),
        (lambda reply: replace(reply, body=reply.body * 2), "larger than"),
        (
            lambda reply: replace(reply, headers={"Content-Range": reply.headers["Content-Range"] + "0"}),
            "changed while it was read",
        ),
    ],
)
def test_a_wrong_range_is_an_error(change, message, index):
    [source] = open_releases(["1.0"])
    index.fault = on_request(0, change)
    with pytest.raises(PatchkitError, match=message):
        source.read(A)


@pytest.mark.parametrize(
    ("kind", "body", "message"),
    [
        ("text/html", "<a href=/login>Sign in</a>", "found no release"),
        ("text/html", "<a href=file:///vllm-1.0-py3-none-any.whl>", "found no release"),
        ("application/json", "{", "not a page of the simple repository API"),
        ("application/json", "[]", "not a page"),
        ("application/json", '{"meta": {"api-version": "1.0"}, "files": [{"url": 1}]}', "not a page"),
        ("application/json", '{"meta": {"api-version": "2.0"}, "files": []}', "not a page"),
    ],
)
def test_a_bad_page_is_an_error_and_keeps_the_cached_list(kind, body, message, index):
    read()
    index.fault = lambda request, reply: Reply(200, body.encode(), {"Content-Type": kind})
    with pytest.raises(PatchkitError, match=message):
        open_releases(["latest"])
    assert read(offline=True) == b"A = 1\n"


def test_a_range_never_falls_back_to_the_cached_list(index):
    read()
    index.stop()
    with pytest.raises(PatchkitError, match=r"cannot fetch .*--offline"):
        open_releases([">=1"])


def test_a_silent_server_times_out(index, monkeypatch):
    monkeypatch.setenv("PIP_DEFAULT_TIMEOUT", "0.1")
    index.fault = lambda request, reply: Reply(stall=True)
    with pytest.raises(PatchkitError, match=r"no answer in 0\.1 s"):
        read()


def test_a_redirect_loop_ends(index):
    index.fault = lambda request, reply: Reply(302, headers={"Location": request.target})
    with pytest.raises(PatchkitError, match="redirects without end"):
        read()


def test_without_ranges_one_download_serves_later_runs(index, capsys):
    index.ranges = False
    assert read() == b"A = 1\n"
    assert "does not send ranges" in capsys.readouterr().err
    assert open_releases(["1.0"], offline=True)[0].read("vllm/b.py") == b"B = 2\n"


def test_a_server_that_stops_sending_ranges_is_still_read(index):
    [source] = open_releases(["1.0"])
    index.ranges = False
    assert source.read(A) == b"A = 1\n"


@pytest.mark.parametrize("json", [True, False])
def test_a_whole_download_must_have_the_listed_hash(json, index, tmp_path):
    index.ranges, index.json = False, json
    index.add(make_wheel(tmp_path, "1.0"), sha256="0" * 64)
    with pytest.raises(PatchkitError, match="SHA-256"):
        read()
    with pytest.raises(PatchkitError, match="offline"):
        read(offline=True)


def test_ctrl_c_does_not_wait_for_a_stalled_request(index):
    index.fault = lambda request, reply: Reply(stall=True)
    # A shell starts a background job, as CI may be, with SIGINT ignored.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(OPEN, stderr=subprocess.DEVNULL, preexec_fn=heed_ctrl_c) as process:
        while not index.requests and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == -signal.SIGINT


def test_progress_shows_on_a_terminal_only(cache, capfd):
    read()
    assert capfd.readouterr() == ("", "")
    screen, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "80", "XDG_CACHE_HOME": str(cache / "cold")}
    assert subprocess.check_output(OPEN, stderr=terminal, env=env) == b""
    os.close(terminal)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    assert b"MB  fetching vllm 1.0" in shown
    assert shown.endswith(b"\r\x1b[K")
