"""The commands and their options."""

import argparse
from collections.abc import Callable
from typing import Any

from patchkit import __version__


def _version(text: str) -> str:
    from patchkit.registry.versions import meaningful

    if meaningful(text) is None:
        raise argparse.ArgumentTypeError(f"{text!r} names no release; write it like 0.29.0")
    return text


def _not_empty(text: str) -> str:
    """An unset shell variable must not quietly mean the current folder or the default."""
    if not text:
        raise argparse.ArgumentTypeError("is empty")
    return text


def _value(metavar: str, help: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": _not_empty, **more}


def _repeated(metavar: str, help: str) -> dict[str, Any]:
    return _value(metavar, f"{help} (repeatable)", action="append")


def _flag(help: str) -> dict[str, Any]:
    return {"action": "store_true", "help": help}


def _form(name: str, help: str) -> dict[str, Any]:
    return {"action": "store_const", "dest": "form", "const": name, "help": help}


_OPTIONS: dict[str, dict[str, Any]] = {
    "--root": _value("DIR", "the target: the folder that holds vllm/"),
    "--python": _value("EXE", "the target: the vLLM that this interpreter imports"),
    "--vllm": _repeated(
        "SPEC", "a release in place of a target: a version, a range, `latest`, a wheel's path or URL"
    ),
    "--platform": {
        "choices": ("cuda", "rocm", "cpu", "xpu", "tpu"),
        "help": "override the platform in the install's files",
    },
    "--assume-version": _value("V", "take vLLM to be this release", type=_version),
    "--package": _repeated("NAME==V", "with --vllm: a release or wheel of another package"),
    "--index-url": _value("URL", "the package index (default: as pip or uv is set up)"),
    "--offline": _flag("use only cached releases"),
    "--patches": _repeated("DIR", "a registry; `builtin` is the built-in one, which is the default"),
    "--only": _repeated("ID", "only this patch"),
    "--skip": _repeated("ID", "not this patch; `apply` takes it out"),
    "--exact": _flag("no recorded patch may stay that is in no given registry"),
    "--allow-unverified": _repeated(
        "ID", "accept a release newer than the patch's range; also `builtin` or `all`"
    ),
    "--allow-empty": _flag("succeed even if no selected patch is meant for this vLLM"),
    "--skip-link-check": _flag("do not check the names, imports and calls that patches add"),
    "--force": _flag("overwrite what would otherwise be protected"),
    "--dry-run": _flag("say what would happen, and write nothing"),
    "--applied": _flag("also fail on a patch that is not applied yet"),
    "--local": _flag("show edits made by hand instead"),
    "--id": _value("ID", "the new patch's id", required=True),
    "--summary": _value("TEXT", "one line on what the patch does"),
    "--versions": {"metavar": "SPEC", "help": "the releases it is for (default: the base's minor series)"},
    "--file": _repeated("PATH", "look only at this file or folder, such as vllm/envs.py") | {"dest": "files"},
    "--leave-out": _repeated("PATH", "import the rest of a diff without this file or folder, such as csrc"),
    "--restore": _flag("then take the captured edits out of the target, ready for `apply`"),
    "--run": _flag("run scripts that compute their strings, against a scratch copy"),
    "--to": _value("SPEC", "the release or wheel to carry it to (default: the target)"),
    "--from": _value(
        "SPEC", "the release or wheel with the original code (default: from the index)", dest="base"
    ),
    "--all": _flag("every patch of the registry"),
    "--prove": _flag("also check that the tests fail without their patch"),
    "--require-gpu": _flag("count a skipped test as a failure"),
    "--model": _value("NAME", "a checkpoint for the engine tests, in place of a tiny random one"),
    "--junit": _value("FILE", "write the results as JUnit XML"),
    "--json": _form("json", "print one JSON object"),
    "--markdown": _form("markdown", "print Markdown, for a CI job summary"),
}
_POSITIONALS: dict[str, dict[str, Any]] = {
    "ID": {"dest": "id", "help": "the patch's id"},
    "[ID]": {"dest": "id", "nargs": "?", "help": "the patch's id"},
    "FILE": {
        "dest": "file",
        "help": "a diff (a path, a URL, or - for standard input), a script, or a folder of scripts",
    },
    "[ARG]": {"dest": "pytest_args", "nargs": "*", "help": "after --, arguments for pytest"},
}
_ONE_OF = (("--root", "--python", "--vllm"), ("--json", "--markdown"))

_TARGET = "--root --python --platform --assume-version"
_INDEX = "--index-url --offline"
_RELEASES = f"--vllm --package {_INDEX}"
_SELECTION = "--patches --only --skip --exact --allow-unverified --allow-empty --skip-link-check"
_COMMANDS = {
    "apply": ("patch the installed vLLM, all or nothing", f"{_TARGET} {_SELECTION} --force --dry-run"),
    "verify": ("say whether each patch holds", f"{_TARGET} {_RELEASES} {_SELECTION} --applied --markdown"),
    "status": ("show what is applied", _TARGET),
    "revert": ("take patches out again", f"{_TARGET} --only --force"),
    "diff": (
        "show the changes as a unified diff",
        f"{_TARGET} {_RELEASES} {_SELECTION} --local --file --from",
    ),
    "list": ("list the patches, and which bugs this vLLM has", f"{_TARGET} --vllm {_INDEX} --patches"),
    "show": ("describe one patch", "ID --patches"),
    "new": (
        "make a patch from edits made by hand",
        f"ID {_TARGET} {_INDEX} --from --patches --file --summary --versions --restore --force",
    ),
    "import": (
        "make a patch from a diff or from scripts",
        f"FILE --id {_TARGET} {_RELEASES} --patches --summary --versions --leave-out --run --force",
    ),
    "port": (
        "carry a patch to another release",
        f"[ID] --all --to --from {_TARGET} {_RELEASES} --patches --skip-link-check --dry-run",
    ),
    "test": (
        "run the applied patches' regression tests",
        f"{_TARGET} --patches --only --skip --prove --require-gpu --model --junit --allow-empty [ARG]",
    ),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="patchkit",
        description="Anchored, idempotent source patches for installed vLLM packages.",
        epilog="Options come after the command. Exit status: 0 all holds, 1 something does not, 2 bad input.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"patchkit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (help, words) in _COMMANDS.items():
        command = commands.add_parser(
            name, help=help, description=help, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        _add_arguments(command, [*words.split(), "--json"])
    return parser


def _add_arguments(command: argparse.ArgumentParser, words: list[str]) -> None:
    adders: dict[str, Callable[..., Any]] = dict.fromkeys(words, command.add_argument)
    for rivals in _ONE_OF:
        if set(rivals) & set(words):
            adders |= dict.fromkeys(rivals, command.add_mutually_exclusive_group().add_argument)
    for word in words:
        if word in _POSITIONALS:
            command.add_argument(metavar=word.strip("[]"), **_POSITIONALS[word])
        else:
            adders[word](word, **_OPTIONS[word])
