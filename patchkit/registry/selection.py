"""Which patches a run is about, and in what order."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from patchkit.errors import PatchkitError
from patchkit.registry.load import BUILTIN, is_builtin
from patchkit.registry.patch import Patch
from patchkit.registry.schema import RESERVED_IDS, suggestion

_SEE_LIST = "`patchkit list` shows the ids"


class Selection(NamedTuple):
    patches: list[Patch]  # In the order in which they apply: the selected ones, and recorded ones that stay.
    selected: frozenset[str]
    foreign: list[str]  # Recorded, and in no given registry.


def check_known(ids: Iterable[str], known: Collection[str], option: str, hint: str = _SEE_LIST) -> None:
    if unknown := _unknown(ids, known, option, hint):
        raise PatchkitError("\n".join(unknown))


def _unknown(ids: Iterable[str], known: Collection[str], option: str, hint: str = _SEE_LIST) -> list[str]:
    return [
        f"{option}: there is no patch `{each}`.{suggestion(each, known) or ' ' + hint}"
        for each in ids
        if each not in known
    ]


def select(
    registry: Mapping[str, Patch],
    recorded: Mapping[str, Patch],
    only: Collection[str] = (),
    skip: Collection[str] = (),
    *,
    exact: bool = False,
) -> Selection:
    known = registry if exact else {**recorded, **registry}
    problems = [
        *_unknown(only, known, "--only"),
        *_unknown(skip, {*recorded, *registry}, "--skip"),
        *(f"`{each}` is given to both --only and --skip. Choose one" for each in only if each in skip),
    ]
    if problems:
        raise PatchkitError("\n".join(problems))
    selected = with_requirements([each for each in only or registry if each not in skip], known) - set(skip)
    foreign = sorted(set(recorded) - set(registry) - set(skip))
    staying = set(recorded) - selected - set(skip) - set(foreign if exact else ())
    patches = [*(known[each] for each in selected), *(recorded[each] for each in staying)]
    return Selection(in_order(patches), frozenset(selected), foreign)


def with_requirements(ids: Iterable[str], known: Mapping[str, Patch]) -> set[str]:
    found, pending = set(), list(ids)
    while pending:
        patch = known[pending.pop()]
        if patch.id in found:
            continue
        found.add(patch.id)
        for required in patch.requires:
            if required not in known:
                hint = (
                    suggestion(required, known) or " Add its registry with --patches (or --patches builtin)"
                )
                raise PatchkitError(
                    f"{patch.folder or patch.id}: `requires` names `{required}`, which is not loaded.{hint}"
                )
            pending.append(required)
    return found


def in_order(patches: Iterable[Patch]) -> list[Patch]:
    """Each patch after those that it requires, and otherwise by id."""
    by_id = {patch.id: patch for patch in patches}
    sorter = TopologicalSorter({each: set(patch.requires) & by_id.keys() for each, patch in by_id.items()})
    try:
        sorter.prepare()
    except CycleError as error:
        raise PatchkitError(
            f"`requires` forms a cycle: {' -> '.join(error.args[1])}. Remove one link"
        ) from error
    ordered: list[Patch] = []
    ready: list[str] = []
    while sorter.is_active():
        for each in sorter.get_ready():
            heapq.heappush(ready, each)
        ordered.append(by_id[heapq.heappop(ready)])
        sorter.done(ordered[-1].id)
    return ordered


def allowed_unverified(
    names: Collection[str], patches: Collection[Patch], known: Collection[str]
) -> set[str]:
    """The ids that the values of `--allow-unverified` stand for."""
    check_known(names, {*known, *RESERVED_IDS}, "--allow-unverified")
    return {
        patch.id
        for patch in patches
        if patch.id in names or "all" in names or (BUILTIN in names and is_builtin(patch))
    }
