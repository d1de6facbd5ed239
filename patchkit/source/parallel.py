"""A parallel map that Ctrl-C ends at once. `concurrent.futures` would wait for each stalled request."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from patchkit.errors import PatchkitError

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = 16


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Starts nothing new after a failure, and raises the failures so far as one error."""
    pending = enumerate(items)
    results: dict[int, Result] = {}
    failures: dict[int, Exception] = {}
    lock = threading.Lock()

    def take() -> tuple[int, Item] | None:
        with lock:
            return None if failures else next(pending, None)

    def work() -> None:
        for position, item in iter(take, None):
            try:
                results[position] = function(item)
            except Exception as error:
                failures[position] = error

    threads = [threading.Thread(target=work, daemon=True) for _ in items[:WORKERS]]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    errors = []
    for _, error in sorted(failures.items()):
        if not isinstance(error, PatchkitError):
            raise error
        errors.append(error)
    if errors:
        gravest = max(errors, key=lambda error: error.exit_status)
        raise type(gravest)("\n".join(dict.fromkeys(map(str, errors))))
    return [results[position] for position in range(len(items))]
