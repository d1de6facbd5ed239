"""JUnit XML. That of pytest lacks the proofs and the untested patches, and a crash loses it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from patchkit.report.model import printable
from patchkit.testing.grade import Grade
from patchkit.testing.results import Case, Outcome

_ELEMENTS = {Outcome.FAILED: "failure", Outcome.ERROR: "error", Outcome.SKIPPED: "skipped"}
_COUNTERS = {Outcome.FAILED: "failures", Outcome.ERROR: "errors", Outcome.SKIPPED: "skipped"}


def as_junit(grades: Sequence[Grade], failures: Sequence[str]) -> bytes:
    """A suite for each patch, and one for `failures`, which are those of the run as a whole."""
    suites = ElementTree.Element("testsuites", name="patchkit test")
    suites.extend(_suite(grade.id, list(_cases_of(grade))) for grade in grades)
    if failures:
        suites.append(_suite("patchkit", [Case("patchkit::run", Outcome.ERROR, each) for each in failures]))
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True))


def _cases_of(grade: Grade) -> Iterator[Case]:
    yield from grade.cases
    if grade.problem or not grade.cases:
        outcome = Outcome.ERROR if grade.problem else Outcome.SKIPPED
        yield Case(f"{grade.id}::tests", outcome, grade.problem or grade.result)
    if grade.proof:
        yield Case(
            f"{grade.id}::proof", Outcome.PASSED if grade.proof.holds else Outcome.FAILED, grade.proof.reason
        )


def _suite(name: str, cases: Sequence[Case]) -> ElementTree.Element:
    counts = {key: str(sum(case.outcome is outcome for case in cases)) for outcome, key in _COUNTERS.items()}
    seconds = sum(case.seconds for case in cases)
    suite = ElementTree.Element("testsuite", counts, name=name, tests=str(len(cases)), time=f"{seconds:.3f}")
    for case in cases:
        file, _, test = printable(case.test).partition("::")
        element = ElementTree.SubElement(
            suite, "testcase", classname=file, name=test or file, time=f"{case.seconds:.3f}"
        )
        if tag := _ELEMENTS.get(case.outcome):
            child = ElementTree.SubElement(element, tag, message=printable(case.message))
            child.text = "\n".join(map(printable, case.details.split("\n")))
    return suite
