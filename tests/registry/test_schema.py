"""A malformed patch is exit 2, with the file, the key and the likely fix."""

import pytest

from patchkit import limits
from patchkit.errors import PatchkitError
from patchkit.registry.load import load_registry
from tests.support.cli import patchkit, write_files
from tests.support.tiny import tiny_install

GOOD = """\
summary = "Café fix"
versions = ">=0.29"

[[edit]]
file = "vllm/a.py"
find = "f($X)"
replace = '''
if ok:
    f($X, "é")
'''
"""
FAULTS = {
    "misspelt key": (GOOD.replace("versions", "version"), "`version`", "Did you mean `versions`"),
    "underscore": ('fixed_in = "0.30"\n' + GOOD, "`fixed_in`", "Did you mean `fixed-in`"),
    "key below a table": (GOOD + 'requires = ["x"]', "`requires`", "Move it above"),
    "no summary": (GOOD.partition("\n")[2], "`summary`", "missing"),
    "no edit": (GOOD.partition("[[")[0], "`edit`", "[[edit]]"),
    "single brackets": (GOOD.replace("[[edit]]", "[edit]"), "`edit`", "double brackets"),
    "bad range": (GOOD.replace(">=0.29", "0.29"), "`versions`", "==0.29.0"),
    "number for a version": ("fixed-in = 0.30\n" + GOOD, "`fixed-in`", "quotes"),
    "string for a list": ('requires = "x"\n' + GOOD, "`requires`", "list"),
    "unknown platform": ('platforms = ["amd"]\n' + GOOD, "`platforms`", "rocm"),
    "two actions": (GOOD + 'insert-after = "x"', "edit 1", "exactly one"),
    "two anchors": (GOOD + 'find-text = "x"', "edit 1", "exactly one"),
    "unbound": (GOOD.replace("f($X)", "f($Y)"), "`replace`", "$X"),
    "one for a run": (GOOD.replace("f($X)", "f($$$X)"), "`replace`", "$$$X"),
    "two dollars": (GOOD.replace("f($X)", "f($$X)"), "`find`", "$$$NAME"),
    "variable as a name": (GOOD.replace("f($X)", "f.$X"), "`find`", "one whole expression"),
    "only a header": (GOOD.replace("f($X)", "if $X:"), "`find`", "$$$BODY"),
    "only a comment": (GOOD.replace("f($X)", "# c"), "`find`", "find-text"),
    "only a variable": (GOOD.replace("f($X)", "$X"), "`find`", "no code"),
    "too deep": (GOOD.replace("f($X)", "-" * 150 + "$X"), "`find`", "nested"),
    "not Python": (GOOD.replace("a.py", "a.json"), "`find`", "find-text"),
    "leaves the root": (GOOD.replace("vllm/a.py", "vllm/../a.py"), "`file`", "inside the package"),
    "absolute": (GOOD.replace("vllm/a.py", "/etc/a.py"), "`file`", "relative"),
    "another package": (GOOD.replace("vllm/a.py", "torch/a.py"), "`file`", "set `package`"),
    "bad scope": (GOOD + 'in = "def f"', "`in`", "Class.method"),
    "introduces no name": (GOOD + 'introduces = ["f()"]', "`introduces`", "self.size"),
    "optional code": (GOOD + "optional = true", "`optional`", "comments"),
    "bad fallback": (GOOD + '[[edit.fallback]]\nfind = "g()"\nreplace = true', "fallback 1", "$X"),
    "bad fixed-if": (GOOD + '[fixed-if]\nfile = "vllm/a.py"', "[fixed-if]", "missing"),
    "not TOML": (GOOD + "oops\n", "line 11", "TOML"),
    "not UTF-8": (GOOD.encode("latin-1"), "byte", "UTF-8"),
    "too large": (GOOD + "#" * limits.PATCH_BYTES, "larger", "Split"),
}


@pytest.mark.parametrize(("text", "key", "fix"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named(tmp_path, text, key, fix):
    write_files(tmp_path, {"p/patch.toml": text})
    with pytest.raises(PatchkitError) as error:
        load_registry([str(tmp_path)])
    assert all(part in str(error.value) for part in (str(tmp_path / "p/patch.toml"), key, fix))


def test_every_fault_of_every_patch_is_listed(tmp_path):
    write_files(
        tmp_path, {"a/patch.toml": "x = 1\n" + FAULTS["bad range"][0], "b/patch.toml": FAULTS["unbound"][0]}
    )
    assert len(patchkit("list", "--patches", tmp_path, expect=2).stderr.splitlines()) == 3


@pytest.mark.parametrize(
    "stray", ["p.toml", "p/Patch.toml", "p/patch.toml.txt", "team/p/patch.toml", "p.diff"]
)
def test_what_looks_like_a_patch_is_never_passed_over(tmp_path, stray):
    write_files(tmp_path, {"good/patch.toml": GOOD, stray: GOOD})
    with pytest.raises(PatchkitError, match="would not be loaded"):
        load_registry([str(tmp_path)])


@pytest.mark.parametrize(
    "text", [GOOD, GOOD.replace("\n", "\r\n"), "\ufeff" + GOOD, GOOD.replace("    ", "\t")]
)
def test_a_patch_as_people_save_it(tmp_path, text):
    site = tiny_install(tmp_path / "site", {"vllm/a.py": "ok = f = print\nf(1)\n"})
    write_files(tmp_path, {"patches/p/patch.toml": text})
    patchkit(
        "apply", "--root", site, "--patches", tmp_path / "patches", env={"LC_ALL": "C", "PYTHONUTF8": "0"}
    )
    assert (site / "vllm/a.py").read_bytes() == 'ok = f = print\nif ok:\n    f(1, "é")\n'.encode()
