import csv
import io
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from replaykit.analysis.gates.gate import compare, gate
from replaykit.analysis.gates.runs import save_judged
from replaykit.reports.run.formats import render
from replaykit.results.lines import SAMPLES_FILE, Sample, header_line, to_lines
from replaykit.results.model import Result
from tests.support.programs import replaykit
from tests.support.runs import ODD_TEXT, PAY, odd_run, policy, run, trials

FORMATS = ["terminal", "json", "csv", "junit", "markdown", "html"]


def report(name, result, decision=None):
    return "".join(render(name, result, decision or gate(result), None))


@pytest.mark.parametrize("name", FORMATS)
def test_each_report_has_the_verdict_the_baseline_and_a_widened_threshold(tmp_path, name):
    rules = "regression: {tolerance: 15%, widened: {from: 10%, cause: noisy_neighbour}}"
    judged = compare(trials(5, commit="0ddba11"), trials(5, 2), policy(tmp_path, rules))
    text = report(name, *judged)
    assert "widened from 10% to tolerate noisy_neighbour" in text
    assert "0ddba11" in text
    assert "failed" in text[:500].lower()


@pytest.mark.parametrize("name", FORMATS)
def test_an_empty_run_is_reported_as_invalid(name):
    assert "no request was measured" in report(name, Result())


@pytest.mark.parametrize("name", FORMATS)
def test_no_control_character_is_written(name):
    assert "\x1b" not in report(name, odd_run())


def test_csv_has_a_row_for_each_step_and_no_formula():
    overall, _, odd = csv.DictReader(io.StringIO(report("csv", odd_run())))
    assert (overall["step"], overall["requests"], overall["failed"]) == ("overall", "400", "3")
    assert float(odd["p50_ms"]) == pytest.approx(100, rel=0.01)
    assert odd["step"].startswith("'=")


def test_markdown_keeps_text_as_text():
    markdown = MarkdownIt().enable("table").render(report("markdown", odd_run()))
    page = LexborHTMLParser(markdown)
    assert not page.css("script, img, a, em, strong, code")
    cells = [cell.text().replace("\u2060", "") for cell in page.css("td")]
    assert ODD_TEXT.replace("\x1b", "\\x1b") in cells


@pytest.mark.parametrize(
    ("result", "failures", "errors"),
    [(run(), 0, 0), (odd_run(), 2, 0), (run(invalid="generator_late"), 0, 2)],
)
def test_junit_tells_a_failed_target_from_an_invalid_run(result, failures, errors):
    root = ElementTree.fromstring(report("junit", result))
    assert (root.get("failures"), root.get("errors")) == (str(failures), str(errors))
    assert len(root.findall("*/testcase/failure")) == failures


def test_all_writes_a_jtl_of_the_measured_samples_when_there_is_a_log(tmp_path):
    result = run(started_at="2026-01-01T00:00:00+00:00")
    save_judged(result, gate(result), tmp_path)
    assert replaykit("report", tmp_path, "--format", "jtl").returncode == 2
    assert replaykit("report", tmp_path, "--all").stdout.count("wrote") == 4
    samples = [
        Sample(0.1, PAY, warmup=True),
        Sample(1.5, PAY, 4, 80, 60, 50, 7, 500, "expect_mismatch", 120, 900),
    ]
    log = tmp_path / SAMPLES_FILE
    log.write_bytes(header_line(log) + to_lines(samples))
    assert replaykit("report", tmp_path, "--all").returncode == 0
    [row] = csv.DictReader((tmp_path / "samples.jtl").read_text().splitlines())
    wanted = {"timeStamp": "1767225601500", "elapsed": "80", "Latency": "70", "success": "false"}
    assert {key: row[key] for key in wanted} == wanted
    assert list(row)[-3:] == ["Latency", "IdleTime", "Connect"]


def test_the_format_follows_the_file_name_and_the_runs_data_is_safe(tmp_path):
    result = run(failed=1)
    save_judged(result, gate(result), tmp_path)
    assert replaykit("report", tmp_path, "-o", tmp_path / "summary.json").returncode == 0
    assert json.loads((tmp_path / "summary.json").read_text())["requests"]["failed"] == 1
    assert replaykit("report", tmp_path, "-o", tmp_path / "result.json").returncode == 2


@pytest.mark.parametrize(("scale", "too_small_to_matter"), [(0.01, True), (2, False)])
def test_a_noisy_comparison_says_what_decided_it_or_would(scale, too_small_to_matter):
    candidate = [run(scale * noise) for noise in (0.8, 1.2, 0.9, 1.1)]
    text = report("terminal", *compare([run(scale)] * 4, candidate, paired=True))
    assert text.startswith("PASSED") == too_small_to_matter
    assert ("A rise under 1 ms is allowed" in text) == too_small_to_matter
    assert ("run again with --pairs" in text) != too_small_to_matter
