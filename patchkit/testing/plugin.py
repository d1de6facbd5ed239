"""The pytest plugin. It is copied to the target's interpreter, so it imports nothing of patchkit's.

It reads its orders from beside itself, and logs each event there at once, so that a crash loses none.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

ORDERS = json.loads(Path(__file__).with_name("orders.json").read_text())
_BAD_USAGE = 4
_NO_GPU = pytest.StashKey[bool]()


def _log(event: str, **facts: object) -> None:
    with open(Path(__file__).with_name("events.jsonl"), "a") as log:
        print(json.dumps({"event": event, **facts}), file=log)


def _has_gpu() -> bool:
    # Unlike `is_available`, counting does not start the driver, which would break a later fork.
    return bool(importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.device_count())


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    on_cpu = os.environ.get("PATCHKIT_TEST_DEVICE") == "cpu"
    early_config.stash[_NO_GPU] = not on_cpu and not _has_gpu()
    if on_cpu or early_config.stash[_NO_GPU]:
        os.environ["VLLM_TARGET_DEVICE"] = "cpu"


def _has_wrong_copy() -> bool:
    for name, expected in ORDERS["packages"].items():
        if name in sys.modules:
            file = getattr(sys.modules[name], "__file__", None)
        else:
            file = getattr(importlib.util.find_spec(name), "origin", None)
        found = os.path.dirname(file) if file else "nowhere"
        if os.path.realpath(found) != os.path.realpath(expected):
            _log("wrong copy", name=name, found=found, expected=expected)
            return True
    return False


def pytest_sessionstart() -> None:
    if _has_wrong_copy():
        pytest.exit("this is not the package to test", _BAD_USAGE)


def pytest_sessionfinish() -> None:
    _has_wrong_copy()  # A test may have changed `sys.path` before the first import.
    _log("finished")


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        _log_report(report)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if ORDERS["prove_with"] is not None:
        wanted = set(ORDERS["prove_with"])
        items[:] = [item for item in items if item.nodeid in wanted]
    for item in items:
        if config.stash[_NO_GPU] and item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.skip(reason="needs a GPU, and torch sees none"))


def pytest_deselected(items: list[pytest.Item]) -> None:
    _log("deselected", tests=[item.nodeid for item in items])


def pytest_collection_finish(session: pytest.Session) -> None:
    _log("collected", tests=[item.nodeid for item in session.items])


def pytest_runtest_logstart(nodeid: str) -> None:
    _log("started", test=nodeid)


def _is_failed_import(error: BaseException) -> bool:
    lacks_a_name = isinstance(error, AttributeError) and isinstance(error.obj, ModuleType)
    return lacks_a_name or isinstance(error, ImportError | SyntaxError)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Iterator[None]:
    made: Any = yield
    report = made.get_result()
    report.failed_import = bool(call.excinfo and _is_failed_import(call.excinfo.value))
    if ORDERS["prove_with"] is not None and _outcome(report) == "failed":
        item.session.shouldstop = "one failure is proof enough"


def _outcome(report: Any) -> str:
    is_a_finding = report.when == "call" and not getattr(report, "failed_import", False)
    return "error" if report.failed and not is_a_finding else str(report.outcome)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" or not report.passed:
        _log_report(report)


def _log_report(report: Any) -> None:
    if hasattr(report, "wasxfail"):
        message = f"expected to fail: {report.wasxfail}"
    elif isinstance(report.longrepr, tuple):
        message = report.longrepr[2].removeprefix("Skipped: ")
    elif crash := getattr(report.longrepr, "reprcrash", None):
        message = crash.message
    else:
        message = report.longreprtext.strip().rpartition("\n")[2].removeprefix("E ").strip()
    _log(
        "result",
        test=report.nodeid,
        outcome=_outcome(report),
        message=message.partition("\n")[0],
        details=report.longreprtext if report.failed else "",
        seconds=getattr(report, "duration", 0.0),
    )
