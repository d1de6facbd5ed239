"""Releases as sources, from versions, ranges, `latest`, and the paths and URLs of wheels."""

from collections.abc import Collection, Sequence
from functools import partial

from packaging.utils import canonicalize_name
from packaging.version import Version

from patchkit.errors import PatchkitError
from patchkit.source import Source
from patchkit.source.index import Index
from patchkit.source.links import Entry, Link
from patchkit.source.parallel import parallel_map
from patchkit.source.progress import note
from patchkit.source.remote_wheel import RemoteWheel, is_cached
from patchkit.source.specs import Choice, Spec, choose, final_versions, parse_spec
from patchkit.source.urls import is_remote, local_path, redact, to_url
from patchkit.source.wheel import LocalWheel, Wheel


def open_releases(
    specs: Sequence[str],
    *,
    package: str = "vllm",
    index_url: str | None = None,
    offline: bool = False,
    wanted: Collection[str] = (),
) -> list[Source]:
    """The releases that `specs` name, oldest first and each once, with the `wanted` paths fetched."""
    index = Index(package, index_url, offline)
    texts = list(dict.fromkeys(spec.strip() for spec in specs))
    locations = [text for text in texts if "://" in text or text.endswith(".whl")]
    links = _resolve(index, [parse_spec(text) for text in texts if text not in locations])

    def open_one(place: str | Link) -> Wheel:
        wheel = _open_link(index, place) if isinstance(place, Link) else _open_location(index, place)
        if canonicalize_name(wheel.package) != index.package:
            name = place.filename if isinstance(place, Link) else redact(place)
            raise PatchkitError(f"{name} is a wheel of {wheel.package}. Give a wheel of {package}.")
        wheel.prefetch(wanted)
        return wheel

    places: list[str | Link] = [*locations, *links]
    return _one_per_version(parallel_map(open_one, places))


def list_versions(*, package: str = "vllm", index_url: str | None = None, offline: bool = False) -> list[str]:
    """The final releases that have a wheel and are not yanked, oldest first."""
    return [str(version) for version in final_versions(Index(package, index_url, offline).links())]


def _resolve(index: Index, specs: list[Spec]) -> list[Link]:
    if not specs:
        return []
    exact = all(spec.is_exact for spec in specs)
    choices = (exact and _choose_from_cache(index, specs)) or _choose(index.package, specs, index.links())
    if index.offline and index.is_remote and not exact:
        note(f"offline, so releases of {index.package} since the last run online are not seen.")
    for message in dict.fromkeys(message for choice in choices for message in choice.notes):
        note(message)
    return list({link.key: link for choice in choices for link in choice.wheels}.values())


def _choose_from_cache(index: Index, specs: list[Spec]) -> list[Choice]:
    """The choices, if they can be made and opened without asking the index."""
    try:
        choices = _choose(index.package, specs, index.remembered_links() or [])
    except PatchkitError:
        return []
    links = [link for choice in choices for link in choice.wheels]
    return choices if all(link.url or is_cached(index.cache, link.key) for link in links) else []


def _choose(package: str, specs: list[Spec], links: list[Link]) -> list[Choice]:
    choices, failures = [], []
    for spec in specs:
        try:
            choices.append(choose(package, spec, links))
        except PatchkitError as error:
            failures.append(str(error))
    if failures:
        raise PatchkitError("\n".join(failures))
    return choices


def _open_link(index: Index, link: Link) -> Wheel:
    if link.url and not is_remote(link.url):
        return _open_location(index, link.url)
    return RemoteWheel(index, link.filename, link.key, link.sha256, partial(index.url_of, link))


def _open_location(index: Index, location: str) -> Wheel:
    url = to_url(location)
    if not is_remote(url):
        return LocalWheel(local_path(url))
    entry = Entry.at(url)
    return RemoteWheel(index, entry.filename, entry.key(url), entry.sha256, lambda: url, not entry.sha256)


def _one_per_version(wheels: list[Wheel]) -> list[Source]:
    by_version: dict[Version, Wheel] = {}
    for wheel in wheels:
        if not by_version.setdefault(Version(wheel.version), wheel).has_same_files(wheel):
            raise PatchkitError(
                f"two different wheels are both {wheel.package} {wheel.version}. "
                f"Check them in separate runs, or add ',!={wheel.version}' to the range."
            )
    return [by_version[version] for version in sorted(by_version)]
