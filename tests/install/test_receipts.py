"""Receipts that are damaged, lost, too new or old."""

import hashlib
import json
import random
import shutil
from pathlib import Path

import pytest

from patchkit import limits
from tests.install.bench import EVERY_KIND, FILES, FIX_G, Bench, identities, replace
from tests.install.forked import forked
from tests.support.cli import contents

FORMAT_1 = Path(__file__).with_name("format-1")
COMMANDS = [["apply"], ["apply", "--force"], ["revert"], ["revert", "--force"], ["status"], ["verify"]]
ODD_VALUES = [
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    "../x",
    "/etc/x",
    "a.b",
    "\ud800",
    "\0",
    [],
    [[]],
    [1],
    {},
    {"a": 1},
]


@pytest.fixture
def bench(scratch):
    bench = Bench(scratch)
    bench.patch("fix", *EVERY_KIND)
    bench.patch("more", FIX_G)
    bench.run("apply")
    return bench


def rewrite(bench, change):
    """With a checksum to match, so that it is the content that gets judged."""
    file = bench.state / "receipt.json"
    content = json.loads(file.read_bytes())
    del content["checksum"]
    change(content)
    checksum = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    file.write_text(json.dumps({**content, "checksum": checksum}))


def check_all_refuse(bench, *words):
    for command in COMMANDS:
        message = bench.refuses(*command, expect=2).stderr
        assert all(word in message for word in words), message


def test_a_receipt_holds_no_time_or_place(bench, tmp_path):
    twin = Bench(tmp_path)
    twin.patch("fix", *EVERY_KIND)
    twin.patch("more", FIX_G)
    twin.run("apply", "--only", "more")
    twin.run("apply")
    assert twin.contents() == bench.contents()


@pytest.mark.parametrize(
    "content", [b"", b"{", b"null", b"[]", b'{"format": 1}', b"\xff\0", b"[" * 200_000], ids=len
)
def test_a_damaged_receipt_is_refused(bench, content):
    (bench.state / "receipt.json").write_bytes(content)
    check_all_refuse(bench, "is damaged", "Reinstall")


def test_a_huge_receipt_is_not_read(bench):
    with open(bench.state / "receipt.json", "wb") as file:
        file.truncate(limits.RECEIPT_BYTES + 1)
    assert "too large" in bench.refuses("status", expect=2).stderr


def test_random_damage_is_refused_or_harmless(bench):
    file, dice = bench.state / "receipt.json", random.Random(1)
    sound = file.read_bytes()
    for _ in range(100):
        at = dice.randrange(len(sound))
        damaged = sound[:at] + dice.randbytes(dice.randrange(3)) + sound[at + dice.choice([0, 1, 1, 40]) :]
        file.write_bytes(damaged)
        result = bench.refuses("status", expect=None)
        if result.returncode == 0:
            assert json.loads(damaged) == json.loads(sound)
        else:
            assert result.returncode == 2 and "receipt.json" in result.stderr


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def test_odd_values_in_any_field_cause_no_traceback(bench):
    applied, dice = bench.contents(), random.Random(2)
    outside = identities(bench.registry)
    fields = list(places(json.loads((bench.state / "receipt.json").read_bytes())))
    commands = [["revert", "--force"], ["revert", "--only", "more"], ["verify", "--applied"], ["status"]]
    for path in fields * 2:

        def spoil(content, path=path):
            for key in path[:-1]:
                content = content[key]
            content[path[-1]] = dice.choice(ODD_VALUES)

        bench.reset_to(applied)
        rewrite(bench, spoil)
        before = bench.contents()
        if bench.bare(*dice.choice(commands), expect=None).returncode:
            assert bench.contents() == before, path
    assert identities(bench.registry) == outside


@pytest.mark.parametrize("path", ["../outside.py", "vllm/../../outside.py", "other/k.py"])
def test_a_receipt_cannot_reach_outside_its_package(bench, path):
    bench.add_other()
    (bench.root.parent / "outside.py").write_text("safe")
    rewrite(bench, lambda content: content["files"].update({path: content["files"]["vllm/a.py"]}))
    bench.refuses("revert", "--force", expect=2)
    assert (bench.root.parent / "outside.py").read_text() == "safe"


def test_a_receipt_from_a_newer_patchkit(bench):
    (bench.state / "receipt.json").write_text('{"format": 2, "all else": "has changed"}')
    check_all_refuse(bench, "newer patchkit", "Upgrade patchkit")


@pytest.mark.parametrize("lost", ["receipt.json", ""])
def test_a_lost_receipt_does_not_pass_for_a_clean_tree(bench, lost):
    (bench.state / lost).unlink() if lost else shutil.rmtree(bench.state)
    check_all_refuse(bench, "is missing", "Reinstall")


def test_a_lost_receipt_in_a_checkout(tmp_path):
    bench = Bench(tmp_path)
    bench.as_checkout()
    bench.patch("fix", FIX_G)
    bench.run("apply")
    (bench.state / "receipt.json").unlink()
    check_all_refuse(bench, "is missing", "restore the files")


@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda file: file.write_text("wrong")], ids=["gone", "wrong"]
)
def test_a_missing_original_is_never_guessed(bench, damage):
    for file in (bench.state / "originals").iterdir():
        damage(file)
    for command in (["revert", "--force"], ["apply", "--skip", "more"], ["verify", "--applied"]):
        message = bench.refuses(*command, expect=2).stderr
        assert "vllm/a.py" in message and "vllm/sub/b.py" in message and "Reinstall vllm" in message


def test_an_image_that_was_slimmed_of_its_record(bench):
    (bench.state.parent / "RECORD").unlink()
    assert (
        bench.gate().states
        == bench.refuses("apply", expect=0).states
        == {"fix": "applied", "more": "applied"}
    )
    bench.bare("revert")
    assert bench.text("vllm/a.py") == FILES["vllm/a.py"]
    assert sorted(file.name for file in bench.state.parent.iterdir()) == ["METADATA", "WHEEL"]


@pytest.mark.parametrize(
    "record", [b'\n"\0,\xff\n"a\n,,\r', b'"' + b"x" * 200_000, b"vllm/a.py,shake_128=x,1"], ids=len
)
def test_an_odd_record_comes_back_as_it_was(tmp_path, record):
    bench = Bench(tmp_path)
    (bench.state.parent / "RECORD").write_bytes(record)
    stock = bench.contents()
    bench.patch("more", FIX_G)
    bench.patch("needless", replace("vllm/a.py", "return 0", "return 1"))
    bench.run("apply")
    bench.gate()
    bench.bare("revert")
    assert bench.contents() == stock


def test_a_stray_file_among_the_state_is_left_alone(bench):
    (bench.state / "notes.txt").write_text("mine")
    bench.bare("revert")
    assert bench.bare("status").states == {}
    assert [file.name for file in bench.state.iterdir()] == ["notes.txt"]


def unpack(name, destination):
    """As JSON, since git and formatters would not leave line endings and code alone."""
    for path, text in json.loads((FORMAT_1 / name).read_bytes()).items():
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        (destination / path).write_bytes(text.encode())
    return destination


def test_format_1_opens_in_every_release(tmp_path):
    """Images carry these receipts for years. Never regenerate the fixture; add one for each new format."""
    site, stock = unpack("patched.json", tmp_path / "site"), unpack("stock.json", tmp_path / "stock")
    target, patches = ("--root", site, "--json"), ("--patches", FORMAT_1 / "patches")
    states = {"edits": "applied", "files": "applied", "fixed": "upstream", "theirs": "applied"}
    before = identities(site)
    assert forked("status", *target).states == states
    assert forked("verify", "--applied", *target).states == states
    assert forked("apply", *target, *patches, "--allow-unverified", "edits").states == states
    assert identities(site) == before
    forked("revert", *target, "--only", "files")
    forked("revert", *target)
    assert {p: data for p, (data, _) in contents(site).items()} == {
        p: data for p, (data, _) in contents(stock).items()
    }
