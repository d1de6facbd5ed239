import functools
import http.server
import subprocess
import threading

import pytest

from tests.author.story import Story
from tests.support.cli import contents, patchkit, write_files
from tests.support.releases import copy_of, slim_wheel

OLD = "import os\n\n\ndef serve(request):\n    limit = request.limit\n\n    return os.getenv(limit)\n"
NEW = OLD.replace("    return", "    # café\n    limit = max(limit, 1)\n    return")
DIFF = """\
diff --git a/vllm/a.py b/vllm/a.py
index 1111111..2222222 100644
--- a/vllm/a.py
+++ b/vllm/a.py
@@ -4,4 +4,6 @@ import os
 def serve(request):
     limit = request.limit
\x20
+    # café
+    limit = max(limit, 1)
     return os.getenv(limit)
"""
MAIL = (
    "From 1111 Mon Sep 17 00:00:00 2001\n"
    + "Subject: [PATCH] Keep the limit\n above zero\n\n- one\n---\n a.py | 2 ++\n\n"
)


def other_file(path):
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-a\n+b\n"


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path, {"vllm/a.py": OLD})


def import_diff(story, diff, *arguments, **options):
    write_files(story.folder, {"fix.diff": diff})
    return story.run("import", story.folder / "fix.diff", "--id", "fix", *arguments, **options)


FORMS = {
    "git diff": DIFF,
    "mail": MAIL + DIFF + "-- \n2.43.0\n\n",
    "CRLF": DIFF.replace("\n", "\r\n"),
    "BOM": "\ufeff" + DIFF,
    "stripped": DIFF.replace("\n \n", "\n\n").rstrip("\n"),
    "other line numbers": DIFF.replace("-4,4 +4,6", "-90,4 +90,6"),
    "no prefix": DIFF.replace("a/vllm", "vllm").replace("b/vllm", "vllm"),
    "diff -u in an image": "--- /usr/lib/python3/dist-packages/vllm/a.py.orig\t2026-01-01\n"
    + "+++ /usr/lib/python3/dist-packages/vllm/a.py\t2026-01-01\n"
    + DIFF[DIFF.index("@@") :],
    "in a Markdown fence": f"Try this:\n\n```diff\n{DIFF}```\n",
}


@pytest.mark.parametrize("diff", FORMS.values(), ids=FORMS)
def test_a_diff_as_people_save_it(story, diff):
    import_diff(story, diff)
    assert story.text("vllm/a.py") == OLD
    story.run("apply")
    assert story.text("vllm/a.py") == NEW


def test_the_header_comes_from_the_mail_and_the_base(story):
    story.run("import", "-", "--id", "fix", input=MAIL + DIFF)
    assert story.toml("fix").startswith('summary = "Keep the limit above zero"\nversions = ">=0.29,<0.30"\n')


def test_from_a_url(story):
    write_files(story.folder, {"served/1.diff": DIFF})
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=story.folder / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://user:secret@127.0.0.1:{server.server_port}"
        done = story.run("import", f"{url}/1.diff?token=secret", "--id", "fix")
        missing = story.run("import", f"{url}/2.diff", "--id", "other", expect=2)
        server.shutdown()
    assert "max(limit, 1)" in story.toml("fix")
    assert "secret" not in done.output + missing.output + story.toml("fix")


def test_a_series_with_new_deleted_and_renamed_files(tmp_path):
    files = {"vllm/a.py": OLD, "vllm/old.py": "unused = 1\n", "vllm/moved.py": OLD + "other = 2\n"}
    story, repository = Story(tmp_path, files), write_files(tmp_path / "repository", files)

    def git(*arguments):
        command = ["git", "-c", "user.name=n", "-c", "user.email=n@example.invalid", *arguments]
        return subprocess.run(command, cwd=repository, check=True, capture_output=True).stdout

    def commit(changes):
        write_files(repository, changes)
        git("add", "-A")
        git("commit", "-m", "a change")

    git("init")
    commit({})
    git("rm", "vllm/old.py")
    git("mv", "vllm/moved.py", "vllm/here.py")
    commit(
        {"vllm/a.py": NEW, "vllm/new/__init__.py": "", "vllm/new/naïve.json": "{}", "tests/t.py": "t = 1\n"}
    )
    commit({"vllm/a.py": NEW + "last = 3\n", "vllm/here.py": OLD + "other = 3\n"})

    before = contents(story.site)
    assert "tests/t.py" in import_diff(story, git("format-patch", "-2", "--stdout")).output
    assert 'rename-to = "vllm/here.py"' in story.toml("fix")
    story.run("apply")
    assert contents(story.site / "vllm") == contents(repository / "vllm") | {
        "__init__.py": before["vllm/__init__.py"]
    }
    patchkit("revert", "--root", story.site)
    assert contents(story.site) == before


def test_compiled_sources_are_refused_unless_left_out(story):
    diff = DIFF + other_file("csrc/kernel.cu") + other_file("docs/page.md")
    assert "--leave-out" in import_diff(story, diff, expect=1).stderr
    assert not story.registry.exists()
    output = import_diff(story, diff, "--leave-out", "csrc").output
    assert "csrc/kernel.cu" in output
    assert "docs/page.md" in output


@pytest.mark.parametrize(
    ("diff", "status", "words"),
    [
        ("just words\n", 2, "no unified diff"),
        (DIFF.replace("+4,6", "+4,9"), 2, "not a well-formed"),
        (DIFF + "+    one_more()\n", 2, "longer than its @@ line"),
        (DIFF.encode("latin-1"), 2, "not UTF-8"),
        (DIFF.replace("vllm/a.py", "vllm/../../a.py"), 2, "inside the package"),
        (DIFF.replace("request.limit", "request.other"), 1, "no line 'limit = request.other'"),
        (DIFF.replace("vllm/a.py", "vllm/b.py"), 1, "does not exist"),
        (DIFF.replace("max(limit, 1)", "max(limit, 1"), 1, "would not compile"),
        (other_file("tests/t.py"), 1, "no file of the package"),
        ("--- a/vllm/a.py\n+++ b/vllm/a.py\n@@ -5,0 +6 @@\n+    x = 1\n", 1, "no context"),
        ("--- a/vllm/a.py\n+++ b/vllm/a.py\n@@ -90 +90,2 @@\n \n+x = 1\n", 1, "fits 3 places"),
    ],
)
def test_what_cannot_be_imported_says_why_and_writes_nothing(story, diff, status, words):
    assert words in import_diff(story, diff, expect=status).stderr
    assert not story.registry.exists()


def test_an_existing_patch_is_kept(story):
    import_diff(story, DIFF)
    assert "--force" in import_diff(story, DIFF, expect=2).stderr
    import_diff(story, DIFF, "--force", "--versions", ">=0.28")
    assert 'versions = ">=0.28"' in story.toml("fix")


def test_a_link_problem_warns_at_import_and_blocks_apply(story):
    assert "no_such_name" in import_diff(story, DIFF.replace("max(", "no_such_name(")).output
    assert story.run("apply", "--json", expect=1).states == {"fix": "unresolved"}


def test_a_diff_on_top_of_another_patch_requires_it(story):
    import_diff(story, DIFF)
    second = (
        "--- a/vllm/a.py\n+++ b/vllm/a.py\n@@ -8 +8 @@\n"
        + "-    limit = max(limit, 1)\n+    limit = max(limit, 2)\n"
    )
    story.run("import", "-", "--id", "again", input=second)
    assert 'requires = ["fix"]' in story.toml("again")


def test_the_real_gdn_fix_goes_from_a_diff_back_to_a_patch(tmp_path):
    diff = patchkit("diff", "--vllm", slim_wheel("0.28.0"), "--only", "gdn-short-prefill").stdout
    registry = ("--patches", tmp_path / "patches")
    base = ("--vllm", slim_wheel("0.28.0"), "--versions", ">=0.28,<0.31")
    patchkit("import", "-", "--id", "gdn", *base, *registry, input=diff)
    site = copy_of("0.30.0", tmp_path / "site")
    expected = patchkit("diff", "--vllm", slim_wheel("0.30.0"), "--only", "gdn-short-prefill").stdout
    patchkit("apply", "--root", site, *registry)

    def added(text):
        return "".join(
            "".join(line[1:].split()) for line in text.splitlines() if line.startswith("+")
        ).replace(",", "")

    made = patchkit("diff", "--root", site, *registry).stdout
    assert sorted(added(made).replace("(", "").replace(")", "")) == sorted(
        added(expected).replace("(", "").replace(")", "")
    )
