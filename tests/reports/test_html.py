import os

import pytest
from playwright.sync_api import sync_playwright

from replaykit.analysis.gates.gate import compare, gate
from replaykit.reports.run import html
from replaykit.results.model import GeneratorSample, Metric
from tests.support.programs import QUIET_CHROMIUM, require
from tests.support.runs import odd_run, trials
from tests.support.simulated_runs import pause, simulate


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright:
        sandbox = os.geteuid() != 0
        browser = playwright.chromium.launch(
            executable_path=program, args=QUIET_CHROMIUM, chromium_sandbox=sandbox
        )
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report offline, and afterwards checks that it fetched nothing and logged nothing."""
    context = browser.new_context(offline=True)
    page, requests, complaints = context.new_page(), set(), []
    page.on("request", lambda request: requests.add(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    path = tmp_path / "report.html"

    def show(result, decision=None):
        path.write_text(html.render(result, decision or gate(result)), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert (requests, complaints) == ({path.as_uri()}, [])


def paused_run():
    result = simulate(pause(2, 0.3), seconds=12, workload="shop")
    result.warmup.duration_s = 3
    result.generator.samples = [GeneratorSample(at, 0.2, 50) for at in range(12)]
    result.target_metrics = [Metric("orders_total", "counter", [(at, at * 50) for at in range(12)])]
    return result


def test_the_first_screen_has_the_verdict_and_the_leading_facts(show):
    page = show(paused_run())
    assert page.inner_text("h1") == "Passed shop"
    labels = ["Validity", "Tail latency", "Throughput", "Errors", "Saturation", "Baseline"]
    assert page.locator(".facts dt").all_inner_texts() == labels
    facts = page.locator(".facts").bounding_box()
    assert facts["y"] + facts["height"] < page.viewport_size["height"] / 2
    assert "periodic pause" in page.inner_text("#findings")


def test_time_charts_mark_the_warm_up_and_telemetry_stands_side_by_side(show):
    page = show(paused_run())
    assert page.locator("#time .warmup").count() == 4
    latency = page.locator("#time figure").first
    shade, grid = (latency.locator(part).first.bounding_box() for part in (".warmup", ".grid"))
    assert shade["width"] / grid["width"] == pytest.approx(3 / 12, abs=0.02)
    generator, target = (
        page.locator(f"#telemetry figure:has-text('{name}')").bounding_box()
        for name in ("CPU", "orders_total")
    )
    assert generator["y"] == target["y"]
    assert page.locator("#distribution figure").count() == 2


def test_a_failed_interval_lies_past_the_tolerance(show):
    page = show(*compare(trials(8), trials(8, seed=1, pay_scale=1.5), paired=True))
    for outcome, past in (("failed", True), ("passed", False)):
        strip = page.locator(f"#comparison svg.{outcome}").last
        dot, limit = (strip.locator(part).bounding_box() for part in (".dot", ".limit"))
        assert (dot["x"] > limit["x"]) == past


def test_captured_text_stays_text(show):
    page = show(odd_run())
    assert page.locator("script, img").count() == 0
    for section in ("h1", "#failures", "#steps", "#distribution", "#telemetry", "#context"):
        assert "<img src=x></svg><script>" in page.inner_text(section)


def test_it_follows_the_colour_scheme_and_fits_a_phone(show):
    page = show(paused_run())
    red = "() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert page.evaluate(red) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(red) < 50
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
