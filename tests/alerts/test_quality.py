"""Timelines of the default quality rules."""

import numpy as np
import pytest

from scorewatch.alerts.user_rule import z_threshold
from scorewatch.columns import Coded, Table
from scorewatch.reference.reference import stated
from scorewatch.time import DAY, HOUR, MINUTE
from scorewatch.windows.panes import WHOLE
from tests.stories import MODELS, START, Story, deliveries, fraud

QUICK = {"windows": ["2d", "7d"], "reference_days": 14}  # daily steps


def healthy(story, days, model=fraud, **labels):
    for _ in range(days):
        story.tell(model(story.random), **labels)
    return story


def test_thresholds_spend_the_budget_of_false_pages():
    assert [round(z_threshold(days * DAY, 1, 3, 0.1), 2) for days in (1, 7, 28)] == [4.44, 3.95, 3.55]


@pytest.mark.parametrize("days", [1, 7, 28])
def test_a_window_that_steps_daily_crosses_its_threshold_as_often_as_budgeted(days):
    years, noise = 5000, np.random.default_rng(0).normal(size=5000 * 365).cumsum()
    beyond = (noise[days:] - noise[:-days]) / days**0.5 > z_threshold(days * DAY, DAY, 1, 0.1)
    pages = np.count_nonzero(np.diff(beyond.nonzero()[0]) > days)
    assert pages / years == pytest.approx(0.1, rel=0.25)


@pytest.mark.parametrize("task", MODELS)
def test_a_healthy_model_raises_nothing_and_a_fall_pages_once_and_stays_on(task):
    story = healthy(Story(task=task, **QUICK), 30, MODELS[task])
    assert not story.incidents()
    for _ in range(30):
        story.tell(MODELS[task](story.random, fall=1.3))
    (page,) = story.pages
    assert (page.name, page.ended, page.onset) == ("QualityFell", None, "sudden")
    assert abs(page.since - (START + 30 * DAY)) <= 2 * DAY


def test_a_slide_pages_as_gradual_and_says_what_an_engineer_needs():
    story = healthy(Story(seed=2, windows=["7d", "28d"]), 40)
    for day in range(45):
        story.tell(fraud(story.random, fall=day / 42))
    (page,) = story.pages
    text = " ".join([page.summary, *page.explanation])
    assert page.onset == "gradual"
    for part in (
        "PR-AUC is 0.",
        "95% interval",
        "reference of 0.5",
        "began around",
        "Prevalence is",
        "have an outcome",
    ):
        assert part in text
    assert "Likely cause: ordering" in text


def test_rarer_positives_warn_but_never_page():
    story = healthy(Story(**QUICK), 16)
    for _ in range(20):
        story.tell(fraud(story.random, 80_000, prevalence=0.0013))
    assert not story.pages
    assert story.incidents("PrevalenceShifted") and story.incidents("MetricWorsened")


def test_a_busier_season_is_not_a_worse_model():
    story = healthy(Story(task="regression", **QUICK), 16, deliveries)
    for _ in range(10):
        story.tell(deliveries(story.random, season=1.5))
    assert not story.pages
    assert "MAE is" in story.incidents("MetricWorsened")[0].summary


def test_swapped_labels_page_on_the_first_day():
    story, rows = Story(), fraud(np.random.default_rng(0))
    story.tell(Table(rows, score=1 - rows["score"]))
    assert [page.name for page in story.pages] == ["WorseThanChance"]


def test_a_collapse_pages_while_the_reference_is_learned_and_never_becomes_healthy():
    story = healthy(Story(**QUICK), 6)
    for _ in range(25):
        story.tell(fraud(story.random, fall=2.0))
    (page,) = story.pages
    assert page.started <= START + 12 * DAY and page.ended is None
    assert story.engine.reference.levels["pr_auc"].value > 0.52


def test_a_bad_deploy_is_held_to_the_reference_and_a_rollback_ends_its_alert():
    story = healthy(Story(windows=["1d", "28d"], reference_days=7), 9)
    for _ in range(3):
        story.tell(fraud(story.random, fall=2.0), version="v2")
    (page,) = story.pages
    assert "last version change was to v2" in " ".join(page.details)
    story.tell(fraud(story.random, 5000), 6 * HOUR)
    assert page.ending == "rolled back"
    healthy(story, 3)
    assert story.pages == [page] and not story.engine.state.lifecycle.firing


def test_an_old_version_that_lingers_does_not_hide_daily_versions():
    story = healthy(Story(**QUICK), 16)
    for day in range(12):
        story.add(fraud(story.random, 200))
        story.tell(fraud(story.random, fall=1.3), version=f"v{day + 2}")
    (page,) = story.pages
    assert page.ended is None


def test_a_bad_canary_pages_for_its_version_and_a_bad_shadow_never_does():
    story = healthy(Story(shadow=["shadow"], **QUICK), 16)
    for _ in range(7):
        story.add(fraud(story.random, 6000, fall=2.5), version="canary")
        story.add(fraud(story.random, fall=3.0), version="shadow")
        story.tell(fraud(story.random, 120_000))
    assert [page.scope.version for page in story.pages] == ["canary"]


def regions(story, size):
    return Coded(story.random.integers(0, 5, size), list("abcde"))


def test_one_bad_segment_pages_as_that_segment_and_ends_as_retired():
    story = Story(task="regression", segments=["region"], **QUICK)
    for day in range(35):
        if day < 24:
            story.add(deliveries(story.random, 100, fall=3.0 * (day >= 17)), region="north")
        story.tell(deliveries(story.random, 5000), region=regions(story, 5000))
    (page,) = story.pages
    assert (page.scope.value, page.ending) == ("north", "retired")


def test_a_model_wide_fall_pages_once_whatever_its_windows_and_segments():
    story = Story(task="regression", segments=["region"], reference_days=7)
    for day in range(20):
        story.tell(deliveries(story.random, 2000, fall=2.0 * (day >= 9)), region=regions(story, 2000))
    assert len([incident for incident in story.incidents() if incident.severity == "critical"]) == 1


@pytest.mark.parametrize("days", [1, 2, 3])
@pytest.mark.parametrize(("task", "fall"), [("regression", 5.0), ("binary", 2.5), ("multiclass", 1.5)])
def test_a_storm_warns_but_never_pages_and_is_soon_over(task, fall, days):
    story = healthy(Story(task=task, reference_days=14), 20, MODELS[task])
    for _ in range(days):
        story.tell(MODELS[task](story.random, fall=fall))
    healthy(story, 6, MODELS[task])
    assert not story.pages
    assert [incident.ending for incident in story.incidents("MetricWorsened")] == ["resolved"]


def test_a_steady_model_can_be_set_to_page_on_one_bad_day():
    story = healthy(Story(task="regression", reference_days=7, persistence="1d"), 9, deliveries)
    story.tell(deliveries(story.random, fall=2.0))
    assert [page.name for page in story.pages] == ["QualityFell"]


def test_too_few_labels_neither_end_an_alert_nor_pass_for_healthy():
    story = Story(**QUICK)
    story.tell(fraud(story.random, 500))
    assert story.engine.rule_states()["QualityFell"] == "too little data"
    healthy(story, 16)
    for _ in range(8):
        story.tell(fraud(story.random, fall=2.0))
    for _ in range(12):
        story.tell(fraud(story.random, 50, fall=2.0))
    (page,) = story.pages
    assert page.ended is None


def test_excluded_days_feed_no_alert():
    story = healthy(Story(exclude=[{"from": "2020-01-24", "to": "2020-01-27"}], **QUICK), 18)
    for _ in range(4):
        story.tell(fraud(story.random, fall=3.0))
    assert not healthy(story, 5).pages


def test_model_card_values_are_a_reference_from_the_first_day():
    story = Story(reference="model_card", model_card={"pr_auc": 0.58}, **QUICK)
    for _ in range(7):
        story.tell(fraud(story.random, fall=1.5))
    assert "reference of 0.58" in story.pages[0].summary


def test_a_bidder_leads_with_calibration():
    pages = {}
    for lead in ("pr_auc", "calibration_ratio"):
        story = healthy(Story(lead=lead, **QUICK), 16)
        for _ in range(7):
            story.tell(fraud(story.random, shift=0.7))
        pages[lead] = [page.metric for page in story.pages]
    assert pages == {"pr_auc": [], "calibration_ratio": ["calibration_ratio"]}


def test_default_rules_can_be_tuned_or_switched_off():
    rules = {"QualityFell": {"severity": "warning", "labels": {"team": "risk"}}, "MetricWorsened": False}
    story = healthy(Story(default_rules=rules, **QUICK), 16)
    for _ in range(7):
        story.tell(fraud(story.random, fall=1.5))
    (incident,) = story.incidents("QualityFell")
    assert (incident.severity, incident.labels) == ("warning", {"team": "risk"})
    assert not story.incidents("MetricWorsened")


def test_a_click_model_pages_within_an_hour_of_a_bad_deploy():
    story = Story(horizon="30m", settle="30m", windows=["15m"], default_rules={"OutputBroken": False})
    story.tell(fraud(story.random, 500_000, prevalence=0.03))
    story.tell(fraud(story.random, 60_000, prevalence=0.03), 2 * HOUR)
    deployed = story.now
    story.tell(fraud(story.random, 120_000, prevalence=0.03, fall=2.0), HOUR, "v2")
    (page,) = story.pages
    assert 30 * MINUTE < page.started - deployed <= HOUR


@pytest.mark.parametrize("seed", range(3))
def test_a_slide_that_all_segments_share_pages_once_though_only_the_largest_can_be_judged(seed):
    story = Story(seed, segments=["region"], windows=["2d", "7d", "28d"], reference_days=14)
    for day in range(70):
        sizes = Coded(story.random.choice(3, 10_000, p=[0.8, 0.1, 0.1]), list("abc"))
        story.tell(fraud(story.random, 10_000, fall=max(day - 15, 0) / 25), region=sizes)
    assert len(story.pages) == 1


@pytest.mark.parametrize("task", ["regression", "multiclass", "binary"])
def test_an_alert_ends_within_days_of_the_fix_and_a_second_break_pages_again(task):
    story = healthy(Story(task=task, reference_days=14), 20, MODELS[task])
    for fall in [2.0] * 8 + [0.0] * 10 + [2.0] * 8:
        story.tell(MODELS[task](story.random, fall=fall))
    first, second = story.pages
    assert (first.ending, second.ending) == ("resolved", None)
    assert first.ended <= START + 32 * DAY


def test_a_break_on_top_of_a_lasting_fall_pages_again():
    story = healthy(Story(task="regression", reference_days=14), 20, deliveries)
    for fall in [1.0] * 15 + [5.0] * 8:
        story.tell(deliveries(story.random, fall=fall))
    assert [page.ending for page in story.pages] == ["worsened", None]
    story.tell(deliveries(story.random, season=0))
    assert story.pages[-1].name == "OutputBroken"


def test_a_day_on_which_the_labels_hardly_vary_is_no_incident():
    story = healthy(Story(task="regression", reference_days=7), 12, deliveries)
    story.tell(Table(value=30 + story.random.normal(size=1000), prediction=30 + 4 * story.random.normal(size=1000)))
    assert story.config.catalogue["r2"].of(story.history.day(WHOLE, story.now - DAY)).upper < -5
    assert not story.pages


@pytest.mark.parametrize("size", [30, 2000])
def test_actuals_in_the_wrong_unit_page_within_hours(size):
    story = healthy(Story(task="regression"), 12, lambda random: deliveries(random, size))
    rows = deliveries(story.random, size)
    story.tell(Table(rows, value=60 * rows["value"]))
    assert [page.name for page in story.pages] == ["R2BelowZero"]
    assert story.pages[0].started <= START + 12 * DAY + 12 * HOUR


def test_a_forecast_that_is_worse_than_the_mean_from_the_start_pages():
    story = Story(task="regression")
    for _ in range(5):
        story.tell(Table(deliveries(story.random, 300), prediction=deliveries(story.random, 300)["prediction"]))
    assert [(page.name, page.ended) for page in story.pages] == [("R2BelowZero", None)]


def test_traffic_that_moves_to_a_harder_segment_warns_but_never_pages():
    story = Story(task="regression", segments=["city"], reference_days=14)
    for day in range(32):
        story.add(deliveries(story.random, 2000 if day >= 18 else 300, fall=3.0), city="hard")
        story.tell(deliveries(story.random), city="easy")
    assert not story.pages and story.incidents("MetricWorsened")


def test_days_that_no_forecast_gets_right_are_not_the_models():
    def pages(baseline_too):
        story = Story(task="regression", reference_days=14)
        for day in range(30):
            rows = deliveries(story.random, fall=2.0 * (day >= 18))
            naive = rows["value"] * np.exp(
                0.26 * (1 + 2 / 3 * (baseline_too and day >= 18)) * story.random.normal(size=1000)
            )
            story.tell(Table(rows, baseline=naive))
        return len(story.pages)

    assert (pages(True), pages(False)) == (0, 1)


def test_a_bad_deploy_pages_within_hours_and_names_its_version_and_a_fix_ends_it():
    story = healthy(Story(task="regression", reference_days=7), 12, lambda random: deliveries(random, 5000))
    story.tell(deliveries(story.random, 1500, fall=2.0), 7 * HOUR, "v42")
    (page,) = story.pages
    assert page.paged_as.version == "v42" and "version v42" in page.summary and page.started <= story.now - 5 * HOUR
    for _ in range(2):
        story.tell(deliveries(story.random, 5000), version="v43")
    assert story.pages == [page] and page.ending == "resolved"


def test_a_version_that_only_pauses_is_not_rolled_back():
    story = healthy(Story(task="regression", windows=["1d"], reference_days=5), 7, deliveries)
    for night in range(10):
        if night % 2:
            story.add(deliveries(story.random, 500, fall=4), 12 * HOUR, "v2")
        story.tell(deliveries(story.random, 500), 12 * HOUR)
    assert [page.ended for page in story.pages] == [None]


def test_stated_values_leave_the_other_metrics_to_be_learned():
    story = healthy(Story(task="regression", **QUICK), 2, deliveries)
    story.engine.set_reference(stated({"mae": 3.3}, "values"))
    healthy(story, 14, deliveries)
    for _ in range(7):
        story.tell(deliveries(story.random, season=1.5))
    assert not story.pages
    assert story.engine.reference.levels["mae"].value == 3.3 and story.engine.reference.levels["wape"].established


def test_a_model_card_without_the_lead_metric_is_no_blind_start():
    story = healthy(Story(task="regression", reference="model_card", model_card={"r2": 0.8}), 5, deliveries)
    for _ in range(6):
        story.tell(deliveries(story.random, fall=5))
    assert [page.metric for page in story.pages] == ["mae"]


def test_a_backlog_raises_what_stepping_through_it_does():
    def alerts(every):
        story = Story(3, every, task="regression", reference_days=7)
        for hour in range(0, 40 * 24, 6):
            day = hour / 24
            rows = deliveries(
                story.random, 600, fall=2.0 * (12 <= day < 20 or day >= 33.25), season=1 + 59 * (day == 27.5)
            )
            story.tell(rows, 6 * HOUR, "v2" if day >= 33.25 else "v1")
        story.catch_up()
        return [(i.name, i.started, i.ended, i.part_of, i.fired_on) for i in story.incidents()]

    stepped = alerts(0)
    assert {"QualityFell", "OutputBroken"} <= {name for name, *_ in stepped}
    assert alerts(99 * DAY) == stepped


def test_a_month_whose_labels_all_come_at_once_is_judged_on_that_day():
    story = Story(task="regression", horizon="35d", settle=None)
    for day in range(121):
        rows = deliveries(story.random, 100, fall=3.0 * (day >= 90))
        rows["moment"] = story.random.random(100)
        rows["delay"] = ((30 - day % 30 - rows["moment"]) * DAY).astype(int)
        story.tell(rows)
    assert [page.name for page in story.pages] == ["QualityFell"]


def test_one_forecast_a_day_in_another_unit_pages_within_ten_days():
    story = Story(task="regression")
    for day in range(130):
        rows = deliveries(story.random, 1)
        story.tell(Table(rows, prediction=rows["prediction"] * (1000 if day >= 120 else 1)))
    assert [(page.name, page.started > START + 120 * DAY) for page in story.pages] == [("R2BelowZero", True)]
