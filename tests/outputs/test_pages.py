"""The status page and the report, in a real browser."""

import csv
import json
import re

import numpy as np
import pytest

from scorewatch.alerts.registry import DEFAULT_RULES
from scorewatch.formatting import number
from scorewatch.outputs.runbook import runbook_of
from scorewatch.time import DAY, date_text, floor, parse_instant, wall_clock
from tests.driving import ROOT, scorewatch
from tests.outputs.conftest import HOSTILE, LONG_NAME

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser(require):
    from playwright.sync_api import sync_playwright

    chromium = require("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def laptop(browser):
    """Fails the test on an error in the page's script, a script of the data's that runs, or a request to outside."""
    trouble = []

    def note_message(message):
        if message.type in ("error", "warning") and "Failed to load resource" not in message.text:
            trouble.append(message.text)

    def note_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            trouble.append(request.url)

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("console", note_message)
        page.on("pageerror", trouble.append)
        page.on("request", note_request)
        yield page
        assert page.evaluate("window.hacked") is None
    assert trouble == []


@pytest.fixture(params=[1280, 375], ids=["laptop", "phone"])
def page(request, laptop):
    laptop.set_viewport_size({"width": request.param, "height": 800})
    return laptop


@pytest.fixture(scope="module")
def report(falling, tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "review.html"
    scorewatch("report", "-c", falling.config_file, "--out", file)
    return file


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


def test_the_report_opens_with_its_verdict_and_offers_the_calibration_map(page, report):
    page.goto(report.as_uri())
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
    assert {row["region"] for row in rows} >= {HOSTILE[0], "'" + HOSTILE[1], HOSTILE[2], "(remainder)", "(all)"}
    assert all(float(row["PR-AUC lower"]) < float(row["PR-AUC"]) < float(row["PR-AUC upper"]) for row in rows[:3])


def test_every_default_rule_is_in_the_runbook_and_the_docs():
    assert [entry.name for entry in runbook_of(None, None, None, 0)] == list(DEFAULT_RULES)
    assert [name for name in DEFAULT_RULES if f"`{name}`" not in (ROOT / "docs/alerts.md").read_text()] == []


def mae(rows, chosen):
    return np.abs(rows["prediction"] - rows["actual"])[chosen].mean()


def test_seven_hours_into_a_bad_deploy_the_card_the_page_and_the_api_say_roll_back(page, night):
    agent, rows = night
    review = agent.status("eta")["review"]
    own_error = number(review["figure"]["value"])
    assert review["verdict"] == agent.summary("eta")["verdict"] == "roll back"
    assert review["figure"]["value"] == pytest.approx(mae(rows["eta"], rows["eta"]["version"] == "v42"), rel=0.05)

    page.goto(agent.url)
    assert page.locator("#cards h2").all_inner_texts()[:2] == ["eta", "stopped"]
    assert page.inner_text("#card-eta [data-verdict]") == "roll back"
    assert page.inner_text("#card-eta .figure").startswith(own_error)
    assert f"MAE is {own_error} " in page.inner_text("#card-eta .why")
    assert "3 days" in page.inner_text("#card-stopped")
    alerts_come_first = page.locator("#alerts").bounding_box()["y"] < page.locator("#cards").bounding_box()["y"]
    assert alerts_come_first == (page.viewport_size["width"] < 500)

    page.click("#card-eta")
    assert page.inner_text("#eta-verdict .verdict") == "Roll back"
    assert re.search(rf"MAE is {own_error} \(.*\) for version v42", page.inner_text("#eta-verdict .reason"))
    assert re.search("began about .*, noticed", page.inner_text('#alerts [data-alert="QualityFell"]'))
    assert fits(page)


def test_the_controls_choose_a_period_a_version_and_a_segment_and_the_url_keeps_them(page, night):
    agent, rows = night
    eta = rows["eta"]
    start = floor(wall_clock(), DAY) - 9 * DAY
    chosen = (eta["ts"] >= start) & (eta["ts"] < start + 4 * DAY) & (eta["city"] == "Berlin")

    page.goto(f"{agent.url}/monitors/eta")
    page.fill("#from", date_text(start))
    page.fill("#to", date_text(start + 3 * DAY))
    page.select_option("#version", "v41")
    page.select_option("#segment", "city=Berlin")
    with page.expect_navigation():
        page.click("#show")

    assert page.url.endswith(
        f"from={date_text(start)}&to={date_text(start + 3 * DAY)}&version=v41&segment=city%3DBerlin"
    )
    assert page.input_value("#segment") == "city=Berlin"
    assert page.inner_text("#eta-verdict .verdict") == "Keep"
    assert f"MAE is {number(mae(eta, chosen))} " in page.inner_text("#eta-verdict .reason")
    assert fits(page)
    page.click("text=Back to the latest")
    assert page.inner_text("#eta-verdict .verdict") == "Roll back"


def test_a_chart_gives_exact_values_by_pointer_and_keys_and_marks_the_deploy_and_the_alert(laptop, night):
    agent, rows = night
    eta = rows["eta"]
    laptop.goto(f"{agent.url}/monitors/eta")
    chart = laptop.locator('figure:has(svg[aria-label="MAE"])')

    chart.locator("svg").hover()
    day, value = re.match(r"(\S+): (\S+) \(", chart.locator("output").inner_text()).groups()
    end = parse_instant(day) + DAY
    assert value == number(mae(eta, (eta["ts"] >= end - 7 * DAY) & (eta["ts"] < end)))
    chart.locator("svg").press("ArrowRight")
    assert chart.locator("output").inner_text().startswith(date_text(end))
    assert (chart.locator(".mark.deploy").count(), chart.locator(".mark.critical").count()) == (1, 1)


def test_a_page_keeps_current_without_losing_focus_and_says_when_it_cannot(laptop, night):
    agent, _ = night
    laptop.clock.install()
    laptop.goto(f"{agent.url}/monitors/calm")
    laptop.evaluate("document.getElementById('drawn').textContent = 'long ago'")
    laptop.fill("#from", "2026-01-02")

    laptop.clock.run_for(16_000)
    laptop.wait_for_selector("#drawn >> text=Drawn at")
    assert laptop.evaluate("document.activeElement.id") == "from"
    assert laptop.input_value("#from") == "2026-01-02"
    assert not laptop.is_visible(".when-stale")

    laptop.route("**/monitors/calm", lambda route: route.abort())
    laptop.clock.run_for(16_000)
    laptop.wait_for_selector(".when-stale")


def test_in_print_long_names_wrap_and_the_controls_go(laptop, night):
    laptop.set_viewport_size({"width": 718, "height": 1000})  # A4 within its margins
    laptop.emulate_media(media="print")
    laptop.goto(f"{night[0].url}/monitors/eta")
    rightmost = "Math.max(...[...document.querySelectorAll('td')].map(cell => cell.getBoundingClientRect().right))"

    assert LONG_NAME in laptop.inner_text("#eta-segments")
    assert laptop.evaluate(rightmost) <= 718
    assert not laptop.is_visible("#controls")


def test_an_unknown_monitor_gets_a_way_back(laptop, night):
    assert laptop.goto(f"{night[0].url}/monitors/etaa").status == 404
    laptop.click("main >> text=See all models")
    assert laptop.inner_text("h1") == "2 of 4 models need attention"


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("from=soon", "Write it like 2026-03-02"),
        ("from=2026-02-02&to=2026-01-01", "ends before it starts"),
        ("version=v1", "no version"),
        ("segment=city=Atlantis", "no segment value"),
    ],
)
def test_a_choice_that_makes_no_sense_is_explained_and_shows_no_verdict(night, query, advice):
    answer = night[0].get(f"/monitors/eta?{query}")
    assert answer.status_code == 400
    assert advice in re.sub("<.*?>", "", answer.text)
    assert "eta-verdict" not in answer.text
