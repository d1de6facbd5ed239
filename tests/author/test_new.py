import subprocess
import sys

import pytest

from tests.author.story import Story
from tests.support.cli import contents, patchkit, write_files, write_patch
from tests.support.tiny import tiny_install

CODE = """\
def serve(request):
    limit = request.limit
    return limit


def stop(request):
    request.close()
"""
EDITED = CODE.replace("request.close()", "request.close(force=True)  # why")


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path, {"vllm/a.py": CODE, "vllm/b.py": "b = 1\n"})


def on_fresh_install(story, files):
    story.site = tiny_install(story.folder / "fresh", files)
    story.run("apply")


def test_a_hand_edit_becomes_a_patch_with_a_failing_test(story):
    write_files(
        story.site,
        {
            "vllm/a.py": "from vllm import helper\n" + EDITED,
            "vllm/helper.py": "h = 1\n",
            "vllm/vendor.py": "",
        },
    )
    (story.site / "vllm/b.py").unlink()
    before = contents(story.site)
    diff = story.run("diff", "--local").stdout
    assert "+    request.close(force=True)" in diff
    assert "b.py" not in diff
    assert "vllm/vendor.py is not in RECORD" in story.run("new", "fix").output
    assert contents(story.site) == before

    tests = subprocess.run(
        [sys.executable, "-m", "pytest", story.registry / "fix"], capture_output=True, text=True
    )
    assert "1 failed" in tests.stdout
    on_fresh_install(story, {"vllm/a.py": CODE})
    assert (story.text("vllm/a.py"), story.text("vllm/helper.py")) == (
        "from vllm import helper\n" + EDITED,
        "h = 1\n",
    )
    assert not (story.site / "vllm/vendor.py").exists()


@pytest.mark.parametrize(
    ("old", "new", "requires"),
    [
        ("request.close()", "request.close(1)", False),
        ("max(limit, 1)", "max(limit, 2)", True),
        ("close()", "close(FLOOR)", True),
    ],
)
def test_applied_patches_are_not_captured_but_required_where_needed(story, old, new, requires):
    write_patch(
        story.registry,
        "zz-first",
        {"file": "vllm/a.py", "find": "limit = request.limit", "insert-after": "limit = max(limit, 1)"},
        {"file": "vllm/a.py", "find": "def serve($$$P): $$$B", "insert-before": "FLOOR = 1"},
    )
    story.run("apply")
    edited = story.text("vllm/a.py").replace(old, new)
    write_files(story.site, {"vllm/a.py": edited})
    story.run("new", "second")
    assert story.toml("second").count("[[edit]]") == 1
    assert ('requires = ["zz-first"]' in story.toml("second")) == requires
    story.run("apply", "--force")
    assert story.text("vllm/a.py") == edited


def test_a_vendors_change_is_never_captured(story):
    vendors = {"vllm/a.py": CODE + "vendor = 1\n", "vllm/b.py": "b = 2\n"}
    story.site = tiny_install(story.folder / "image", vendors, "0.29.0+vendor")
    write_files(story.site, {"vllm/a.py": EDITED + "vendor = 1\n"})
    assert "--from" in story.run("new", "fix", expect=1).stderr
    wheel = story.publish(vendors, "0.29.0+vendor")
    story.run("new", "fix", "--from", wheel)
    assert "vendor" not in story.toml("fix")
    assert "b.py" not in story.toml("fix")


def test_a_checkout_is_compared_with_its_commit(story):
    story.site = write_files(story.folder / "checkout", {"vllm/__init__.py": "", "vllm/a.py": CODE})
    for command in ("init", "add .", "-c user.name=n -c user.email=n@example.invalid commit -m first"):
        subprocess.run(["git", *command.split()], cwd=story.site, check=True, capture_output=True)
    write_files(story.site, {"vllm/a.py": EDITED})
    story.run("new", "fix", "--assume-version", "0.29.0")
    on_fresh_install(story, {"vllm/a.py": CODE})
    assert story.text("vllm/a.py") == EDITED


def test_no_edit_or_no_registry_is_an_error(story):
    assert "edited by hand" in story.run("new", "fix", expect=1).stderr
    assert "--patches" in patchkit("new", "fix", "--root", story.site, expect=2).stderr
    assert "id" in story.run("new", "../fix", expect=2).stderr


def test_restore_leaves_the_target_ready_for_apply(story):
    before = contents(story.site)
    write_files(story.site, {"vllm/a.py": "from vllm import helper\n" + EDITED, "vllm/helper.py": "h = 1\n"})
    assert "--restore" in story.run("new", "fix").output
    described = "# Ours.\n" + story.toml("fix")
    write_files(story.registry, {"fix/patch.toml": described})
    story.run("new", "fix", "--restore")
    assert (contents(story.site), story.toml("fix")) == (before, described)
    assert story.run("apply", "--json").states == {"fix": "applied"}
    assert story.text("vllm/helper.py") == "h = 1\n"


def test_a_revised_patch_keeps_its_changes_to_other_files(story):
    write_files(story.site, {"vllm/a.py": EDITED, "vllm/b.py": "b = 1\nbetter = 2\n"})
    story.run("new", "fix", "--restore")
    story.run("apply")
    revised = EDITED.replace("force=True", "force=False")
    write_files(story.site, {"vllm/a.py": revised})
    assert "exists already" in story.run("new", "fix", "--restore", expect=2).stderr
    assert story.text("vllm/a.py") == revised
    story.run("new", "fix", "--force", "--restore")
    story.run("apply")
    assert (story.text("vllm/a.py"), story.text("vllm/b.py")) == (revised, "b = 1\nbetter = 2\n")


def test_a_patch_for_another_platform_is_not_taken_for_applied(story):
    edit = {"file": "vllm/a.py", "find": "request.limit", "replace": "min(request.limit, 8)"}
    write_patch(story.registry, "for-rocm", edit, platforms=["rocm"])
    story.run("apply", "--platform", "cuda", "--allow-empty")
    write_files(story.site, {"vllm/a.py": EDITED})
    story.run("new", "fix")
    assert "limit" not in story.toml("fix")
