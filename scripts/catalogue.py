"""Write docs/catalogue.md from the built-in registry: `python -m scripts.catalogue`."""

import re
from pathlib import Path

from patchkit.registry.load import load_registry
from patchkit.registry.patch import Patch
from patchkit.report.as_markdown import escaped

PAGE = Path(__file__).resolve().parents[1] / "docs/catalogue.md"
_HEAD = """\
<!-- Generated from patches/ by `python -m scripts.catalogue`. -->

# The built-in patches

`patchkit apply` applies each of these that the target needs, and `patchkit list` shows which that is.
[Contributing](contributing.md) has the bar that each has met.

| patch | does | for vLLM | fixed in |
|---|---|---|---|
"""


def _row(patch: Patch) -> str:
    releases = f"`{patch.versions}`" + "".join(f", {platform}" for platform in patch.platforms)
    return f"| [{patch.id}](#{patch.id}) | {escaped(patch.summary)} | {releases} | {patch.fixed_in} |\n"


def _link(url: str) -> str:
    known = re.fullmatch(r"https://github\.com/vllm-project/vllm/(issues|pull)/(\d+)", url)
    return (
        f"[{'issue' if known[1] == 'issues' else 'pull request'} {known[2]}]({url})" if known else f"<{url}>"
    )


def _section(patch: Patch) -> str:
    paragraphs = [escaped(" ".join(text.split())) for text in patch.description.split("\n\n")]
    facts = {
        "Upstream": map(_link, patch.upstream),
        "Requires": (f"[{each}](#{each})" for each in patch.requires),
        "Changes": (f"`{file}`" for file in dict.fromkeys(edit.file for edit in patch.edits)),
    }
    listed = [f"- {label}: {text}" for label, values in facts.items() if (text := ", ".join(values))]
    return "\n\n".join([f"\n## {patch.id}", *paragraphs, "\n".join(listed)]) + "\n"


def catalogue() -> str:
    patches = sorted(load_registry([]).patches.values(), key=lambda patch: patch.id)
    return "".join([_HEAD, *map(_row, patches), *map(_section, patches)])


if __name__ == "__main__":
    PAGE.write_text(catalogue(), encoding="utf-8")
