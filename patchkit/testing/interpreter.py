"""The Python that runs the tests."""

from patchkit.errors import PatchkitError
from patchkit.target.locate import Target, ask, default_interpreters


def interpreter_for(target: Target) -> str:
    """The target's own. A `--root` has none, so any with pytest will do, best one with torch too."""
    candidates = [target.python] if target.python else list(dict.fromkeys(default_interpreters()))
    found = {python: ask(python, ["pytest", "torch"])["packages"] for python in candidates}
    usable = [python for python in candidates if "pytest" in found[python]]
    if not usable:
        raise PatchkitError(
            f"pytest is not installed for {' or '.join(candidates)}. "
            "Install it beside vLLM's dependencies: python -m pip install pytest"
        )
    return next((python for python in usable if "torch" in found[python]), usable[0])
