"""A patch adds a name, and a later release uses the same one for something else, away from the anchor."""

import difflib

import pytest

from tests.author.story import Story
from tests.support.cli import contents, patchkit
from tests.support.tiny import tiny_install

CODE = """\
import math

PAGE = 16


class Cache:
    def __init__(self, config):
        self.blocks = config.blocks
        self.owner = config.owner

    def grow(self, request):
        check(request.id)
        reserve(request.tokens)
        release(request.earlier)


check = reserve = release = print
"""
BLOCKS, OWNER = "        self.blocks = config.blocks\n", "        self.owner = config.owner\n"
CHECK, RELEASE = "        check(request.id)\n", "        release(request.earlier)\n"
GROW = "    def grow(self, request):\n"


def before(line, added, code=CODE):
    return code.replace(line, added + line)


def after(line, added, code=CODE):
    return code.replace(line, line + added)


# The name, the patched base, and the later release.
CLASHES = {
    "local": (
        "size",
        after(CHECK, "        size = request.size\n        check(size)\n"),
        after(RELEASE, "        release(size)\n", before(CHECK, "        size = PAGE\n")),
    ),
    "parameter": (
        "size",
        after(CHECK, "        size = request.size\n        check(size)\n"),
        after(RELEASE, "        release(size)\n").replace("self, request", "self, request, size"),
    ),
    "attribute": (
        "self.limit",
        after(OWNER, "        self.limit = 8\n"),
        before(BLOCKS, "        self.limit = None\n"),
    ),
    "method": (
        "clear",
        before(GROW, "    def clear(self):\n        self.blocks = 0\n\n"),
        after(RELEASE, "\n    def clear(self):\n        self.owner = None\n"),
    ),
    "constant": ("LIMIT", after("PAGE = 16\n", "LIMIT = 8\n"), CODE + "LIMIT = None\n"),
}


def imported(folder, patched):
    story = Story(folder, {"vllm/a.py": CODE})
    sides = (text.splitlines(keepends=True) for text in (CODE, patched))
    diff = folder / "fix.diff"
    diff.write_text("".join(difflib.unified_diff(*sides, "a/vllm/a.py", "b/vllm/a.py")))
    story.run("import", diff, "--id", "fix", "--versions", "")
    return story


def apply_on(story, code, **options):
    site = tiny_install(story.folder / "later", {"vllm/a.py": code}, "0.30.0")
    result = patchkit("apply", "--root", site, "--patches", story.registry, **options)
    return result.stdout, (site / "vllm/a.py").read_text()


@pytest.mark.parametrize("kind", CLASHES)
def test_apply_refuses(tmp_path, kind):
    name, patched, later = CLASHES[kind]
    output, result = apply_on(imported(tmp_path, patched), later, expect=1)
    assert "drifted" in output
    assert f"introduces `{name}`" in output
    assert result == later


@pytest.mark.parametrize("kind", CLASHES)
def test_port_shows_both_uses_and_changes_nothing(tmp_path, kind):
    name, patched, later = CLASHES[kind]
    story = imported(tmp_path, patched)
    story.publish({"vllm/a.py": later}, "0.30.0")
    stored = contents(story.registry)
    result = story.run("port", "fix", "--to", "0.30.0", on_site=False, expect=1)
    ours, _, theirs = result.stdout.partition("the patch, at")[2].partition("the release, 0.30.0")
    assert name in ours
    assert name in theirs
    assert contents(story.registry) == stored


@pytest.mark.parametrize("kind", CLASHES)
def test_a_release_that_took_the_patch_is_upstream(tmp_path, kind):
    _, patched, _ = CLASHES[kind]
    assert "1 upstream" in apply_on(imported(tmp_path, patched), patched)[0]


def test_the_same_name_in_another_function_is_no_clash(tmp_path):
    patched, theirs = CLASHES["local"][1], "        size = 1\n"
    _, result = apply_on(imported(tmp_path, patched), after(OWNER, theirs))
    assert result == after(OWNER, theirs, patched)


def test_the_same_import_twice_is_no_clash(tmp_path):
    patched = after("import math\n", "import os\n")
    _, result = apply_on(imported(tmp_path, patched), CODE + "import os\n")
    assert result == patched + "import os\n"


def test_a_patch_may_assign_a_name_that_its_base_has(tmp_path):
    patched = after(CHECK, "        request = request.parent\n")
    assert apply_on(imported(tmp_path, patched), CODE)[1] == patched
