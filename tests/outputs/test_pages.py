"""The status page and the report, in a real browser."""

import csv
import json

import pytest

from scorewatch.alerts.registry import DEFAULT_RULES
from scorewatch.outputs.runbook import runbook_of
from tests.driving import ROOT, scorewatch
from tests.outputs.conftest import HOSTILE

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(params=[1280, 375], ids=["laptop", "phone"])
def page(request, require, falling):
    """Fails the test on a console error, a script that runs, or a request for anything outside."""
    from playwright.sync_api import sync_playwright

    chromium, trouble = require("chromium", "chromium-browser", "google-chrome"), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=_QUIET).new_page(
            viewport={"width": request.param, "height": 800}
        )
        page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on(
            "request", lambda asked: asked.url.startswith((falling.url, "file:", "data:")) or trouble.append(asked.url)
        )
        yield page
        assert page.evaluate("window.hacked") is None
    assert trouble == []


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_status_page_leads_to_a_model_and_its_runbook(page, falling):
    page.goto(falling.url)
    assert page.inner_text("h1") == "1 of 1 model needs attention" and fits(page)
    page.click('a[data-monitor="model"][data-state="critical"]')
    assert page.get_attribute("section[data-verdict]", "data-verdict") == "retrain" and fits(page)
    page.click("nav >> text=Segments")
    assert HOSTILE[0] in page.inner_text("#model-segments")
    assert "Joined" in page.inner_text("#input") and page.locator("figure svg").count() > 10
    page.click('[data-alert="QualityFell"] >> text=runbook')
    assert "roll that back" in page.inner_text(":target")


def test_the_report_opens_with_its_verdict_and_offers_the_calibration_map(page, falling, tmp_path):
    scorewatch("report", "-c", falling.config_file, "--out", tmp_path / "review.html")
    page.goto((tmp_path / "review.html").as_uri())
    assert page.locator("[data-verdict]").first.get_attribute("data-verdict") == "retrain" and fits(page)
    text = page.inner_text("main")
    for part in (
        HOSTILE[0],
        "<b>v1",
        "Model card",
        "Trivial baseline",
        "Brier decomposition",
        "Precision was lost",
        "QualityFell",
    ):
        assert part in text
    with page.expect_download() as download:
        page.click("text=Download the calibration map")
    assert json.loads(download.value.path().read_text())["method"] in ("platt", "isotonic")


def test_users_text_stays_text_in_labels_json_and_csv(falling, tmp_path):
    assert {labels["segment_value"] for labels, _ in falling.gauges("scorewatch_pr_auc", segment="region")} == set(
        HOSTILE
    )
    scorewatch("report", "-c", falling.config_file, "--out", tmp_path / "review.json", "--csv", tmp_path)
    assert json.loads((tmp_path / "review.json").read_text())["monitors"]["model"]["verdict"] == "retrain"
    with (tmp_path / "model-by-region.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["region"] for row in rows} == {HOSTILE[0], "'" + HOSTILE[1], HOSTILE[2], "(remainder)", "(all)"}
    assert all(float(row["PR-AUC lower"]) < float(row["PR-AUC"]) < float(row["PR-AUC upper"]) for row in rows[:3])


def test_every_default_rule_is_in_the_runbook_and_the_docs():
    assert [entry.name for entry in runbook_of(None, None, None, 0)] == list(DEFAULT_RULES)
    assert [name for name in DEFAULT_RULES if f"`{name}`" not in (ROOT / "docs/alerts.md").read_text()] == []
