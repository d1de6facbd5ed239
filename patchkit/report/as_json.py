"""A report for programs."""

import json
from typing import Any

from patchkit.plan.verdict import Verdict
from patchkit.report.model import Report


def as_json(report: Report) -> str:
    targets = [
        {
            "version": target.version,
            "path": target.path or None,
            "platform": target.platform or None,
            "patches": [_verdict(verdict) for verdict in target.verdicts],
        }
        for target in report.targets
    ]
    content = {
        "ok": report.ok,
        "summary": report.summary,
        "targets": targets,
        "errors": report.failures,
        "notes": report.notes,
        "advice": report.advice,
        **report.data,
    }
    if report.diff is not None or report.preview:
        content["diff"] = (report.diff or report.preview).decode("utf-8", "replace")
    return json.dumps(content, indent=2)


def _verdict(verdict: Verdict) -> dict[str, Any]:
    return {**verdict._asdict(), "state": verdict.state.value, "holds": verdict.state.holds}
