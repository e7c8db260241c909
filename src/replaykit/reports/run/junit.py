"""JUnit XML: a suite for each run, and a test case for its verdict, its validity and each check."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from replaykit.analysis.gates.decision import Decision
from replaykit.reports import terminal
from replaykit.reports.run import fidelity, summary
from replaykit.reports.text import Fact, printable
from replaykit.results.model import Result

# A failure is the target's. An error means that the run could not tell.
_ELEMENTS: Final = {
    "failed": "failure",
    **dict.fromkeys(("invalid", "inconclusive", "interrupted", "no_data"), "error"),
    **dict.fromkeys(("warned", "overridden", "unjudged"), "skipped"),
}
_COUNTED: Final = {
    "tests": "testcase",
    "failures": "failure",
    "errors": "error",
    "skipped": "skipped",
}


def render(result: Result, decision: Decision) -> str:
    return document([suite(summary.title(result), result, decision)])


def suite(name: str, result: Result, decision: Decision, about: Iterable[Fact] = ()) -> Element:
    element = Element("testsuite", name=printable(name), time=f"{result.measured.duration_s:.3f}")
    properties = SubElement(element, "properties")
    verdict = Fact("Verdict", decision.verdict)
    context = summary.context_facts(result, decision)
    beside = (
        Fact(name.capitalize(), replay, f"capture: {capture}")
        for name, capture, replay in fidelity.overview(result).rows
    )
    for fact in (verdict, *summary.facts(result, decision), *beside, *about, *context):
        SubElement(properties, "property", name=fact.label, value=printable(str(fact)))
    _add_case(element, "verdict", decision.verdict, "; ".join(decision.reasons))
    why_invalid = "; ".join(reason.message for reason in decision.invalid)
    _add_case(element, "validity", "passed" if decision.valid else "invalid", why_invalid)
    for check in decision.checks:
        widened = f" ({check.widened})" if check.widened else ""
        _add_case(element, check.rule, check.outcome, check.message + widened)
    SubElement(element, "system-out").text = terminal.render(result, decision)
    return element


def document(suites: Iterable[Element]) -> str:
    root = Element("testsuites", name="replaykit")
    root.extend(suites)
    for element in (*root, root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_case(suite: Element, name: str, outcome: str, message: str) -> None:
    case = SubElement(
        suite, "testcase", name=printable(name), classname=suite.attrib["name"], time="0"
    )
    if tag := _ELEMENTS.get(outcome):
        SubElement(case, tag, message=printable(f"{outcome}: {message}")).text = printable(message)
