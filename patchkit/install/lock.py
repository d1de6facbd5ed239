"""One patchkit at a time on a target."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(folder: Path, *, writing: bool) -> Iterator[None]:
    """A lock on the folder itself leaves no litter, works on a read-only tree, and dies with its process."""
    kind = fcntl.LOCK_EX if writing else fcntl.LOCK_SH
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            print("waiting for another patchkit to finish with this target", file=sys.stderr, flush=True)
            fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)
