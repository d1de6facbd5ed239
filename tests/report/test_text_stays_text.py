"""What a patch or a file says must not become markup, a terminal escape or Markdown structure."""

import contextlib
import os
import pty
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from tests.support.cli import patchkit, write_patch
from tests.support.tiny import tiny_install

HOSTILE = (
    "[bold red]x[/] [/nothing] \x1b]0;title\x07 \u202e "
    + "| <b>a</b> `c` ``` [l](u) :smile:\n::error::line\n# head"
)


@pytest.fixture
def arguments(tmp_path):
    site = tiny_install(tmp_path / "site", {"vllm/a.py": "value = compute(1)  # \x1b]0;title\x07 [/x]\n"})
    edit = {
        "file": "vllm/a.py",
        "find": "value = compute($X)",
        "insert-after": "# \x1b]0;title\x07 [/x]\nlast = 1",
    }
    write_patch(tmp_path / "patches", "good", edit, summary=HOSTILE, description=HOSTILE.partition("\n")[0])
    edit = {"file": "vllm/a.py", "find-text": "value = compute(1)  # ``` [/x]", "replace": "x"}
    write_patch(tmp_path / "patches", "bad", edit, edit | {"file": "vllm/[l](u) | <b>*a*.py"})
    return "--root", site, "--patches", tmp_path / "patches"


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "200", "NO_COLOR": ""}
    command = [sys.executable, "-m", "patchkit", *map(str, arguments)]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    return output.decode()


@pytest.mark.parametrize("command", ["list", "verify", "diff --only good", "show good"])
def test_on_a_terminal(arguments, command):
    output = on_a_terminal(*command.split(), *arguments[2 * command.startswith("show") :])
    assert "\x1b[" in output  # Our own colours.
    assert "[/nothing]" in output or "[/x]" in output
    assert not {"\x07", "\u202e"} & set(output)
    assert "\x1b]" not in output


def test_in_a_log(arguments):
    output = patchkit("list", *arguments).stdout
    assert "\x1b" not in output
    assert "\n::error::" not in output
    assert "[bold red]x[/]" in output


def test_in_markdown(arguments):
    markdown = patchkit("verify", *arguments, "--markdown", expect=1).stdout
    html = MarkdownIt("commonmark").enable("table").render(markdown)
    assert html.count("vllm/[l](u) | &lt;b&gt;*a*.py") == 1
    assert (html.count("<pre>"), html.count("<td>"), html.count("<a "), html.count("<em>")) == (1, 6, 0, 0)
