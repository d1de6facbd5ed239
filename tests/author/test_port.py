import pytest
from packaging.version import Version

from patchkit.author.port import ranges
from tests.author.story import Story
from tests.support.cli import contents, patchkit, write_files
from tests.support.releases import slim_wheel
from tests.support.tiny import tiny_install

CODE = """\
def serve(request):
    limit = min(request.limit, 8)
    log(request.id)
    return limit


log = print
"""
PATCH = """\
# Why we carry this.
summary = "Keep the limit above zero"
versions = ">=0.29,<0.30"  # checked

[[edit]]
file = "vllm/a.py"
in = "serve"
find = "limit = min(request.limit, 8)"
insert-after = '''
# zero would hang
limit = max(limit, 1)
'''

# The second edit.
[[edit]]
file = "vllm/a.py"
in = "serve"
find = "log(request.id)"
replace = "log(request.id, limit)"
"""
DRIFTED = CODE.replace("8", "16")


def fixed(code):
    return code.replace(
        "    log(request.id)", "    # zero would hang\n    limit = max(limit, 1)\n    log(request.id, limit)"
    )


@pytest.fixture
def story(tmp_path):
    story = Story(tmp_path, {"vllm/a.py": CODE})
    write_files(story.registry, {"fix/patch.toml": PATCH})
    return story


def port(story, files, *arguments, version="0.30.0", **options):
    story.publish(files, version)
    return story.run("port", *(arguments or ["fix"]), "--to", version, on_site=False, **options)


def diff_on(story, version):
    return story.run("diff", "--vllm", version, on_site=False).stdout


def test_where_the_anchors_hold_the_range_widens(story):
    assert '+versions = ">=0.29,<0.31"' in port(story, {"vllm/a.py": CODE + "x = 1\n"}).stdout
    assert story.toml("fix") == PATCH.replace("<0.30", "<0.31")


def test_where_the_fix_is_upstream_it_says_so(story):
    story.publish({"vllm/a.py": fixed(CODE)}, "0.30.0")
    port(story, {"vllm/a.py": fixed(CODE)}, version="0.32.0")
    assert story.toml("fix") == PATCH.replace("# checked\n", '# checked\nfixed-in = "0.30.0"\n')


def test_drift_is_merged_and_the_old_release_is_served_as_before(story):
    before = diff_on(story, "0.29.0")
    port(story, {"vllm/a.py": DRIFTED})
    text = story.toml("fix")
    assert PATCH.replace("<0.30", "<0.31").replace('"serve"\n', '"serve"\nversions = "<0.30"\n', 1) in text
    assert text.count("[[edit]]") == 3
    assert diff_on(story, "0.29.0") == before
    assert diff_on(story, "0.30.0") == before.replace("8)", "16)")


def test_each_release_on_the_way_is_ported_to(story):
    story.publish({"vllm/a.py": CODE}, "0.30.0")
    story.publish({"vllm/a.py": DRIFTED}, "0.31.0")
    port(
        story,
        {"vllm/a.py": DRIFTED.replace("request.id)", "request.id, flush=True)")},
        "--all",
        version="0.32.0",
    )
    matrix = story.run("verify", "--vllm", ">=0.29", "--json", on_site=False).json["targets"]
    assert [target["patches"][0]["state"] for target in matrix] == ["ready"] * 4
    assert "+    log(request.id, limit, flush=True)" in diff_on(story, "0.32.0")


def test_backwards(story):
    port(story, {"vllm/a.py": DRIFTED}, version="0.28.0")
    assert 'versions = ">=0.28,<0.30"' in story.toml("fix")
    assert diff_on(story, "0.28.0") == diff_on(story, "0.29.0").replace("8)", "16)")


@pytest.mark.parametrize(
    ("files", "home"),
    [
        ({"vllm/a.py": "", "vllm/b.py": DRIFTED}, "vllm/b.py"),
        ({"vllm/b.py": DRIFTED}, "vllm/b.py"),
        ({"vllm/a.py": CODE.replace("serve", "handle")}, "vllm/a.py"),
    ],
)
def test_a_moved_or_renamed_function_is_followed(story, files, home):
    assert "followed" in port(story, files).output
    diff = diff_on(story, "0.30.0")
    assert f"+++ b/{home}" in diff
    assert "+    limit = max(limit, 1)\n+    log(request.id, limit)" in diff


def test_a_twin_that_was_always_there_is_not_taken_for_the_function(tmp_path):
    story = Story(tmp_path, {"vllm/a.py": CODE, "vllm/twin.py": CODE})
    write_files(story.registry, {"fix/patch.toml": PATCH})
    port(story, {"vllm/a.py": "", "vllm/twin.py": CODE}, expect=1)


def test_a_conflict_shows_three_sides_and_changes_nothing(story):
    write_files(
        story.registry,
        {"easy/patch.toml": PATCH.split("[[")[0] + '[[edit]]\nfile = "vllm/n.py"\ncreate = ""\n'},
    )
    before = contents(story.registry)
    output = port(
        story, {"vllm/a.py": CODE.replace("log(request.id)", "trace = request")}, "--all", expect=1
    ).output
    assert all(
        side in output for side in ("| log(request.id)", "! log(request.id, limit)", "! trace = request")
    )
    assert contents(story.registry) == before


def test_to_the_target_with_a_dry_run(story):
    write_files(
        story.folder,
        {"site/vllm-0.29.0.dist-info/METADATA": "Name: vllm\nVersion: 0.30.0\n", "site/vllm/a.py": DRIFTED},
    )
    assert "would be changed" in story.run("port", "fix", "--dry-run").output
    assert story.toml("fix") == PATCH
    story.run("port", "fix")
    story.run("apply")
    assert story.text("vllm/a.py") == fixed(DRIFTED)


def test_a_built_in_patch_is_copied_before_it_changes(tmp_path):
    patch, registry = "ubatch-keep-prefill-flags", tmp_path / "mine"
    arguments = ("port", patch, "--to", slim_wheel("0.27.1"))
    assert "--patches" in patchkit(*arguments, expect=2).stderr
    patchkit(*arguments, "--patches", registry)
    assert list((registry / patch).glob("test_*.py"))
    verify = ("verify", "--vllm", slim_wheel("0.27.1"), "--only", patch, "--json", "--allow-empty")
    assert patchkit(*verify, "--patches", registry).states == {patch: "ready"}
    assert patchkit(*verify).states == {patch: "not-applicable"}


@pytest.mark.parametrize(
    ("versions", "release", "wider"),
    [
        ("==0.29.0", "0.30.1", ">=0.29.0,<0.31"),
        ("==0.29.*", "0.28.0", ">=0.28,<0.30"),
        ("~=0.29.1", "0.31.0rc1", ">=0.29.1,<0.32"),
        (">=0.28,!=0.29.0,<0.31", "0.29.0", ">=0.28,<0.31"),
    ],
)
def test_ranges_widen(versions, release, wider):
    assert ranges.widened(versions, Version(release)) == wider


def capture(story, base, changed):
    story.site = tiny_install(story.folder / "edited", {"vllm/a.py": base})
    story.publish({"vllm/a.py": base}, "0.29.0")
    write_files(story.site, {"vllm/a.py": changed})
    story.run("new", "fix", "--force")


def test_new_code_does_not_follow_a_neighbour_that_moved_past_the_other(story):
    first, second = "    limit = min(request.limit, 8)\n", "    log(request.id)\n"
    capture(story, CODE, CODE.replace(second, "    request.seen = True\n" + second))
    result = port(story, {"vllm/a.py": CODE.replace(first + second, second + first)}, expect=1)
    assert "changed the same code" in result.output


def test_a_docstring_that_both_sides_reworded_is_merged(story):
    base = CODE.replace(
        "    limit = min", '    """Serve one ``request``, up to eight tokens."""\n    limit = min'
    )
    capture(story, base, fixed(base).replace("up to eight", "one to eight"))
    port(story, {"vllm/a.py": base.replace("``", "`")})
    assert '+    """Serve one `request`, one to eight tokens."""' in diff_on(story, "0.30.0")
