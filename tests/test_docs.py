"""The manual agrees with the product."""

import re

import pytest

from patchkit.cli.parser import build_parser
from patchkit.registry.load import load_registry
from scripts.catalogue import PAGE, catalogue
from tests.support.cli import REPOSITORY, patchkit, write_files
from tests.support.releases import slim_wheel

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_catalogue_is_up_to_date():
    assert text_of(PAGE) == catalogue(), "run `python -m scripts.catalogue`"


@pytest.mark.parametrize("patch", load_registry([]).patches.values(), ids=lambda patch: patch.id)
def test_a_built_in_patch_says_what_it_is_for(patch):
    assert patch.description
    assert patch.upstream
    assert "<" in patch.versions


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_names_every_page():
    readme = text_of(REPOSITORY / "README.md")
    assert [page.name for page in REPOSITORY.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_every_option_is_in_the_manual(capsys):
    manual = "".join(map(text_of, PAGES))
    for command in re.findall(r"^    (\w+) ", build_parser().format_help(), re.MULTILINE):
        with pytest.raises(SystemExit):
            build_parser().parse_args([command, "--help"])
        options = set(re.findall(r"--[a-z][a-z-]+[a-z]\b", capsys.readouterr().out.partition("\n\n")[0]))
        assert options
        assert [option for option in options if option not in manual] == []


def test_the_example_patches_hold_on_vllm(tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", text_of(REPOSITORY / "docs/patch-format.md"), re.DOTALL)
    assert examples
    for example in examples:
        write_files(tmp_path, {"example/patch.toml": example})
        result = patchkit("verify", "--json", "--vllm", slim_wheel("0.29.0"), "--patches", tmp_path)
        assert result.states == {"example": "ready"}
