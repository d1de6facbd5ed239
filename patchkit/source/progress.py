"""What fetching writes to standard error: notes always, and a progress line on a terminal."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_REDRAW_SECONDS = 0.1

_lock = threading.Lock()
_active: list[str] = []
_received = 0
_drawn_at = 0.0


def note(message: str) -> None:
    with _lock:
        _draw("")
        print(f"note: {message}", file=sys.stderr)


@contextmanager
def fetching(label: str) -> Iterator[None]:
    with _lock:
        _active.append(label)
        _draw(_status())
    try:
        yield
    finally:
        with _lock:
            _active.remove(label)
            _draw(_status())


def advance(size: int) -> None:
    global _received
    with _lock:
        _received += size
        if time.monotonic() - _drawn_at > _REDRAW_SECONDS:
            _draw(_status())


def _status() -> str:
    return f"{_received / 1e6:.1f} MB  fetching {', '.join(_active)}" if _active else ""


def _draw(line: str) -> None:
    global _drawn_at
    _drawn_at = time.monotonic()
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        sys.stderr.write(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}")
        sys.stderr.flush()
