import pytest

from tests.author.story import Story
from tests.support.cli import contents, write_files
from tests.support.tiny import tiny_install

CODE = """\
def serve(request):
    limit = request.limit  # from the user
    return send(limit)


send = print
"""
HEAD = """\
"A script."
import sys
import sysconfig
from pathlib import Path
from _patchlib import apply, apply_any, skip_if_upstream

SITE = Path(sysconfig.get_paths()["purelib"])
TARGET = SITE / "vllm" / "a.py"
"""
CLAMP = r"""apply(
    TARGET, "user\n    ret", "user\n    limit = max(limit, 1)  # MARK\n    ret", "# MARK", "clamp the limit"
)
"""
CLAMPED = CODE.replace("    return", "    limit = max(limit, 1)  # MARK\n    return")


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path, {"vllm/a.py": CODE})


def import_script(story, text, *arguments, **options):
    write_files(story.folder, {"fix.py": HEAD + text})
    return story.run("import", story.folder / "fix.py", "--id", "fix", *arguments, **options)


@pytest.mark.parametrize(
    "script",
    [
        CLAMP,
        f"def main():\n    {CLAMP}    print('done')\n    return 0\n"
        "if __name__ == '__main__':\n    sys.exit(main())\n",
        "OLD = '    return'\nNEW = f'    limit = max(limit, 1)  # MARK\\n' + OLD\n"
        "apply_any(TARGET, [('absent', 'x'), (OLD, NEW)], sentinel='# MARK', label='clamp the limit')\n",
    ],
)
def test_a_script_is_read_without_running_it(story, script):
    import_script(story, script)
    assert story.text("vllm/a.py") == CODE
    assert 'summary = "clamp the limit"' in story.toml("fix")
    assert "find-text" not in story.toml("fix")
    story.run("apply")
    assert story.text("vllm/a.py") == CLAMPED


def test_a_script_that_computes_needs_run(story):
    script = (
        CLAMP.replace('"user\\n    ret"', '"USER\\n    ret".lower()')
        + '(SITE / "vllm/new.py").write_text("n = 1\\n")\n'
    )
    before = contents(story.site)
    assert "--run" in import_script(story, script, expect=1).stderr
    import_script(story, script, "--run")
    assert contents(story.site) == before
    story.run("apply")
    assert (story.text("vllm/a.py"), story.text("vllm/new.py")) == (CLAMPED, "n = 1\n")


def test_a_running_script_cannot_write_to_the_real_install(story):
    script = f"Path({str(story.site / 'vllm/a.py')!r}).write_text('lost')\n"
    assert "writes to" in import_script(story, script, "--run", expect=1).stderr
    assert story.text("vllm/a.py") == CODE


def test_a_folder_imports_in_order_with_requirements_and_other_packages(story):
    tiny_install(story.site, {"triton/b.py": "block_size = 16\n"}, "3.6.0", "triton")
    scripts = {
        "2_clamp.py": CLAMP,
        "10_higher.py": 'apply(TARGET, "max(limit, 1)", "max(limit, 2)", "", "higher")\n',
        "11_apart.py": 'apply(TARGET, "send = print", "send = repr", "", "apart")\n'
        'apply(SITE / "triton/b.py", "16", "32", "", "bigger blocks")\n',
        "_patchlib.py": "raise SystemExit(1)",
    }
    folder = write_files(story.folder / "scripts", {name: HEAD + text for name, text in scripts.items()})
    story.run("import", folder, "--id", "team")
    assert 'requires = ["team-2-clamp"]' in story.toml("team-10-higher")
    assert 'requires = ["team-11-apart-triton"]' in story.toml("team-11-apart")
    assert 'versions = ">=3.6,<3.7"\npackage = "triton"' in story.toml("team-11-apart-triton")
    story.run("apply")
    assert story.text("vllm/a.py") == CLAMPED.replace("limit, 1", "limit, 2").replace("print", "repr")
    assert story.text("triton/b.py") == "block_size = 32\n"


def test_an_upstream_check_becomes_fixed_if(story):
    import_script(
        story, 'if skip_if_upstream(TARGET, "clamp_limit(", "clamp", "fixed"):\n    sys.exit(0)\n' + CLAMP
    )
    fixed = story.publish({"vllm/a.py": CODE.replace("request.limit", "clamp_limit(request)")}, "0.29.1")
    assert story.run("verify", "--vllm", fixed, "--json", on_site=False).states == {"fix": "upstream"}
    assert story.run("verify", "--json").states == {"fix": "ready"}


def test_every_failing_script_is_listed_and_none_is_imported(story):
    scripts = {
        "1.py": CLAMP,
        "2.py": 'apply(TARGET, "limit", "x", "", "many")\n',
        "3.py": "",
        "4.py": "while True: pass\n",
    }
    folder = write_files(story.folder / "scripts", {name: HEAD + text for name, text in scripts.items()})
    errors = story.run("import", folder, "--id", "team", expect=1).stderr
    assert all(
        words in errors
        for words in ("2.py: many: the anchor occurs", "3.py: it changes no file", "4.py: it computes")
    )
    assert not story.registry.exists()
