"""`patchkit status`: what the receipt says, checked against the files' hashes."""

from patchkit.commands.request import Request
from patchkit.commands.shared.site import open_site
from patchkit.plan.verdict import State
from patchkit.report.model import Report, tally


def run(request: Request) -> Report:
    with open_site(request) as site:
        entries = [entry for entry in site.entries.values() if entry.verdict.state is not State.READY]
        verdicts = [site.checked_by_hash(entry) for entry in entries]
        # After a kill, a file may be recorded though none of the recorded patches changes it.
        verdicts += [verdict for verdict in site.all_modified() if verdict not in verdicts]
        failures = []
        if site.interrupted:
            failures.append("the last `apply` or `revert` was interrupted. Run either one to finish")
        elif site.replaced:
            failures.append(
                f"{', '.join(site.replaced)} was upgraded or reinstalled since. Run `patchkit apply` again"
            )
        elif any(verdict.state is State.READY for verdict in verdicts):
            failures.append(
                "the files no longer match the receipt. Run `patchkit apply` or `patchkit revert`"
            )
        ok = not failures and all(verdict.state.holds for verdict in verdicts)
        summary = tally(verdicts) if verdicts else "nothing is applied"
        return Report([site.report(verdicts)], site.target.warnings, failures, summary, ok)
