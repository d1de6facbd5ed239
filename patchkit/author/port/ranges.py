"""The version ranges that a port writes."""

from packaging.specifiers import Specifier
from packaging.version import Version

from patchkit.registry.versions import covered, is_newer, series_after, specifier

_LOWER, _UPPER = (">", ">="), ("<", "<=")


def _bounds(versions: str) -> list[Specifier]:
    """The same range in nothing but <, <=, >, >= and !=."""
    clauses = []
    for clause in specifier(versions):
        version = Version(clause.version.removesuffix(".*"))
        if clause.operator == "~=" or (clause.operator == "==" and clause.version.endswith(".*")):
            *head, last = version.release[: -1 if clause.operator == "~=" else None]
            clauses += [f">={version}", f"<{'.'.join(map(str, [*head, last + 1]))}"]
        else:
            clauses += [f">={version}", f"<={version}"] if clause.operator in ("==", "===") else [str(clause)]
    return [*map(Specifier, clauses)]


def _text(clauses: list[Specifier]) -> str:
    return ",".join(
        map(str, sorted(set(clauses), key=lambda c: (c.operator not in _LOWER, c.operator == "!=", str(c))))
    )


def widened(versions: str, release: Version) -> str:
    """Up or down to the whole of the release's minor series."""
    if covered(versions, release):
        return versions
    kept = [clause for clause in _bounds(versions) if release in clause]
    if is_newer(versions, release):
        return _text([*kept, Specifier(f"<{series_after(release)}")])
    has_floor = any(clause.operator in _LOWER for clause in kept)
    return _text(kept if has_floor else [*kept, Specifier(f">={_short(release)}")])


def split_at(base: Version, release: Version) -> tuple[str, str]:
    """Conditions for the edits that go on serving `base`, and for those that serve `release`."""
    if release > base:
        return f"<{_short(release)}", f">={_short(release)}"
    above = series_after(release) if release.release[:2] != base.release[:2] else _short(base)
    return f">={above}", f"<{above}"


def narrowed(versions: str, condition: str) -> str:
    new = Specifier(condition)
    kind = _LOWER if new.operator in _LOWER else _UPPER
    bounds = _bounds(versions)
    looser = [c for c in bounds if c.operator in kind and Version(new.version) in c]
    is_implied = any(c.operator in kind for c in bounds if c not in looser)
    return _text([c for c in bounds if c not in looser] + [new] * (not is_implied))


def _short(version: Version) -> str:
    return f"{version.major}.{version.minor}" + (f".{version.micro}" if version.micro else "")
