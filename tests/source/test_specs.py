"""Which wheel each spec stands for."""

import platform

import pytest

from patchkit.errors import PatchkitError
from patchkit.source.releases import list_versions, open_releases
from tests.support.index_server import make_wheel


def versions(*specs, **options):
    return [source.version for source in open_releases(specs, **options)]


def chosen(spec):
    [source] = open_releases([spec])
    return source.read("vllm/which.txt").decode()


def add_sdist(index, folder, version):
    sdist = folder / f"vllm-{version}.tar.gz"
    sdist.write_bytes(b"")
    index.add(sdist)


@pytest.fixture(params=["json", "html"])
def history(request, index, publish):
    index.json = request.param == "json"
    for version in ["0.10.0", "0.9.0", "0.11.0rc1", "0.10.0.post1"]:
        publish(version)
    publish("0.9.1", yanked=True)


@pytest.mark.parametrize(
    ("specs", "expected"),
    [
        (["0.10"], ["0.10.0"]),
        ([" v0.9.0"], ["0.9.0"]),
        (["0.9.*"], ["0.9.0"]),
        (["latest"], ["0.10.0.post1"]),
        (["0.11.0rc1"], ["0.11.0rc1"]),
        ([">=0.11.0rc1"], ["0.11.0rc1"]),
        (["latest", ">=0.9", "0.9.0", "==0.9"], ["0.9.0", "0.10.0", "0.10.0.post1"]),
    ],
)
def test_specs_give_sorted_releases_without_repeats(history, specs, expected):
    assert versions(*specs) == expected


def test_list_versions_has_only_final_unyanked_releases_with_a_wheel(history, index, tmp_path):
    add_sdist(index, tmp_path, "0.8.0")
    assert list_versions() == ["0.9.0", "0.10.0", "0.10.0.post1"]
    index.stop()
    assert list_versions(offline=True) == ["0.9.0", "0.10.0", "0.10.0.post1"]


def test_only_an_exact_version_reaches_a_yanked_release(history, capsys):
    assert versions("<0.10") == ["0.9.0"]
    assert "left out vllm 0.9.1, which is yanked" in capsys.readouterr().err
    assert versions("0.9.1") == ["0.9.1"]
    assert "vllm 0.9.1 is yanked" in capsys.readouterr().err
    with pytest.raises(PatchkitError, match=r"Only yanked ones do \(0.9.1\)"):
        versions(">0.9.0,<0.10")


def test_each_spec_that_matches_nothing_is_named_with_what_exists(history):
    with pytest.raises(PatchkitError, match=r"(?s)'0.12'.*has 0.9.0, 0.9.1, 0.10.0.*'>=1'"):
        versions("0.12", "0.9.0", ">=1")


def test_latest_on_an_index_of_nightlies_is_the_newest_nightly(publish):
    publish("0.2.0.dev9+gabc")
    publish("0.2.0.dev10+gdef")
    assert versions("latest") == ["0.2.0.dev10+gdef"]


@pytest.mark.parametrize("spec", ["", "newest", "vllm==0.9.0", ">=", ",", "0.9.0,0.10.0", "vllm-1.tar.gz"])
def test_a_malformed_spec_is_refused_before_any_request(spec, index):
    with pytest.raises(PatchkitError, match="Give a version"):
        versions(spec)
    assert index.connections == 0


@pytest.mark.parametrize("spec", ["2.0", "latest", ">=1"])
def test_a_release_without_a_wheel_is_never_skipped(spec, index, publish, tmp_path):
    publish("1.0")
    add_sdist(index, tmp_path, "2.0")
    with pytest.raises(PatchkitError, match=r"no wheel of vllm 2\.0") as failure:
        versions(spec)
    if spec == ">=1":
        assert versions(str(failure.value).split("'")[1]) == ["1.0"]


def test_the_highest_build_tag_wins_unless_it_is_yanked(publish):
    for build in ["", "2-", "10-"]:
        publish("1.0", tag=f"{build}py3-none-any")
    publish("1.0", tag="11-py3-none-any", yanked=True)
    assert chosen("1.0") == "vllm-1.0-10-py3-none-any.whl"


@pytest.mark.parametrize(("machine", "expected"), [("aarch64",) * 2, ("x86_64",) * 2, ("arm64", "x86_64")])
def test_the_linux_wheel_for_this_processor_wins(machine, expected, publish, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    for name in ["macosx_11_0_arm64", "manylinux_2_28_aarch64", "manylinux_2_28_x86_64", "win_amd64"]:
        publish("1.0", tag=f"cp399-abi3-{name}")
    assert chosen("1.0") == f"vllm-1.0-cp399-abi3-manylinux_2_28_{expected}.whl"


def test_a_local_label_wins_as_in_pip_and_can_be_named(publish):
    for version in ["1.0", "1.0+cu129", "1.0+rocm723"]:
        publish(version)
    assert versions(">=1") == ["1.0+rocm723"]
    assert versions("1.0+cu129", "===1.0") == ["1.0", "1.0+cu129"]


def test_one_wheel_by_path_url_and_version_is_one_release(publish, tmp_path):
    url = publish("1.0")
    [path] = (tmp_path / "wheels").iterdir()
    assert versions(url, str(path), path.as_uri(), "1.0") == ["1.0"]


def test_two_different_wheels_of_one_version_are_refused(publish, tmp_path):
    publish("1.0")
    with pytest.raises(PatchkitError, match=r"two different wheels are both vllm 1\.0"):
        versions(">=1", str(make_wheel(tmp_path, "1.0")))


def test_another_package(index, tmp_path):
    wheel = make_wheel(tmp_path, "3.0", package="amd_aiter")
    index.add(wheel)
    assert versions("3.0", package="AMD.aiter") == ["3.0"]
    with pytest.raises(PatchkitError, match="is a wheel of amd_aiter"):
        versions(str(wheel))
    with pytest.raises(PatchkitError, match="found no release of triton"):
        versions("3.0", package="triton")
    with pytest.raises(PatchkitError, match="not a package's name"):
        versions("3.0", package="../triton")
