"""Run the command line in a fork of the test process: quick enough to stop it at each of its steps.

Faults come in through the interpreter's audit and profile hooks, so the product has no hook for tests,
and a new way of writing a file cannot slip past.
"""

import gc
import os
import signal
import sys
import tempfile
import traceback
import warnings
from contextlib import suppress
from importlib import import_module

from patchkit.cli import main
from tests.support.cli import Result

for _command in ("apply", "shared.commit", "diff", "list", "revert", "show", "status", "verify"):
    import_module(f"patchkit.commands.{_command}")
for _module in ("plan.planner", "check.drift", "check.links", "report.output", "report.as_json"):
    import_module(f"patchkit.{_module}")
import_module("libcst")

KILLED = -signal.SIGKILL
_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.symlink", "os.link", "os.truncate"}
_CALLS = (os.replace, os.rename, os.unlink, os.mkdir, os.rmdir)


def forked(*arguments, expect=0, fault=None):
    """Like `tests.support.cli.patchkit`. `fault` is called in the child before the command starts."""
    arguments = list(map(str, arguments))
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # The child uses no thread of pytest's.
            pid = os.fork()
        if pid == 0:
            _child(arguments, out, err, fault)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        out.seek(0), err.seek(0)
        result = Result(arguments, status, out.read(), err.read())
    assert "Traceback" not in result.stderr, result.output
    assert expect is None or status == expect, result.output
    return result


def _child(arguments, out, err, fault):
    status = 99
    try:
        gc.disable()
        sys.stdout, sys.stderr, sys.dont_write_bytecode = out, err, True
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(120)  # A hang fails the test.
        if fault:
            fault()
        status = main(arguments)
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            out.flush(), err.flush()
        os._exit(status)


def _before_each_change(act):
    """Calls `act(number, path, opens)`; `opens` if the change is to open the file for writing."""
    seen, busy = 0, False

    def hook(event, details):
        nonlocal seen, busy
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        is_void = event == "os.remove" and not os.path.lexists(details[0])
        if (writes or event in _CHANGES) and not (busy or is_void):
            seen, busy = seen + 1, True
            try:
                act(seen - 1, details[0], writes)
            finally:
                busy = False

    return lambda: sys.addaudithook(hook)


def _tear(path, opens):
    if opens:
        with open(path, "wb") as file:
            file.write(b"half writ")


def kill_at(step):
    """SIGKILL before that change (by number or by path), or in the middle of it if it is a write."""

    def act(number, path, opens):
        if step in (number, str(path)):
            _tear(path, opens)
            os.kill(os.getpid(), signal.SIGKILL)

    return _before_each_change(act)


def fail_at(step, code, *, lasting=False):
    """That change fails. If the fault is lasting, so does each later one, the undoing included."""

    def act(number, path, opens):
        if number == step or (lasting and number > step):
            print("fault injected", file=sys.stderr)
            _tear(path, opens)
            raise OSError(code, os.strerror(code), str(path))

    return _before_each_change(act)


def press_ctrl_c_after(step):
    """Python acts on the signal as a system call returns, before the caller's next line."""
    seen = 0

    def profile(frame, event, function):
        nonlocal seen
        if event == "c_return" and function in _CALLS:
            seen += 1
            if seen > step:
                raise KeyboardInterrupt

    return lambda: sys.setprofile(profile)
