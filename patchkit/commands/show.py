"""`patchkit show`: one patch of the registry."""

from patchkit.commands.request import Request
from patchkit.registry.load import load_registry
from patchkit.registry.selection import check_known
from patchkit.report.describe import facts_of, lines_of
from patchkit.report.model import Report


def run(request: Request) -> Report:
    registry = load_registry(request.patches)
    check_known([request.id], registry.patches, "show")
    patch = registry.patches[request.id]
    facts = facts_of(patch) | {"edits": patch.body["edit"]}
    return Report([], registry.notes, lines=lines_of(patch), data={"patch": facts})
