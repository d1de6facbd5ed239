"""The command line: arguments in, a report and an exit status out."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from patchkit.cli.parser import build_parser
from patchkit.commands.request import Request
from patchkit.errors import PatchkitError

_INTERRUPTED, _BROKEN_PIPE = 130, 141
_MODULES = {"import": "import_"}


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    command, form = options.pop("command"), options.pop("form", "text")
    # Syntax trees are millions of objects without cycles, so the collector would only cost time.
    gc.disable()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return _run(command, Request(**options), form)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    finally:
        gc.freeze()  # Or the interpreter walks them all once more as it exits.


def _run(command: str, request: Request, form: str) -> int:
    from patchkit.report.output import write_error, write_report

    try:
        report = import_module(f"patchkit.commands.{_MODULES.get(command, command)}").run(request)
    except PatchkitError as error:
        write_error(str(error), form)
        return error.exit_status
    except OSError as error:
        write_error(
            f"cannot use {error.filename or 'a file'}: {error.strerror}. Check the path and its permissions",
            form,
        )
        return PatchkitError.exit_status
    write_report(report, form)
    sys.stdout.flush()
    return 0 if report.ok else 1
