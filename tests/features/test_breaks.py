"""`FeatureBroken`: what it names without labels, what it leaves alone, and when it pages."""

import numpy as np
import pytest

from scorewatch.columns import Table
from scorewatch.outputs.alertmanager import alert_labels
from scorewatch.review.review import Reviewer
from scorewatch.time import DAY, HOUR, MINUTE
from tests.features.inputs import Unlabelled, amount_in_cents, draw, null_amount, sound
from tests.stories import START, Story, deliveries

AFTERNOON = 14 * HOUR + 5 * MINUTE


def as_text(numbers, form):
    return np.array([form.format(number) for number in numbers], object)


def named(story):
    return [incident.feature for incident in story.incidents("FeatureBroken")]


@pytest.mark.parametrize(
    ("change", "feature", "words"),
    [
        (null_amount, "amount", "`amount` has been missing from 100% of predictions since 2020-01-13 14:00"),
        (amount_in_cents, "amount", "`amount` has been about 100 times its usual size since 2020-01-13 14:00"),
        (lambda f: {"age": f["age"] / 12}, "age", "about 1/12 of its usual size"),
        (lambda f: {"age": f["age"] * 0}, "age", "the same for every prediction"),
        (lambda f: {"age": as_text(f["age"], "{} years")}, "age", "text in 100% of predictions"),
        (lambda f: {"age": as_text(f["age"], "{}")}, "age", "text that spells a number"),
        (lambda f: {"country": f["age"] % 4}, "country", "a number in 100% of predictions"),
    ],
    ids=["null", "larger unit", "smaller unit", "constant", "text", "quoted", "number"],
)
def test_a_break_is_named_within_an_hour_and_its_alert_ends_with_it(change, feature, words):
    story = Unlabelled(days=7)
    story.serve(AFTERNOON)
    assert not story.incidents()
    story.serve(HOUR, change)
    (incident,) = story.incidents()
    assert (incident.name, incident.severity) == ("FeatureBroken", "warning")
    assert alert_labels("model", incident)["feature"] == feature
    assert words in incident.summary
    story.serve(2 * HOUR)
    assert [each.ending for each in story.incidents()] == ["resolved"]


@pytest.mark.parametrize("change", [null_amount, amount_in_cents])
def test_a_gross_break_is_named_on_the_third_day(change):
    story = Unlabelled(days=2)
    story.serve(AFTERNOON)
    story.serve(HOUR, change)
    assert named(story) == ["amount"]


def test_two_features_that_swap_are_one_warning_that_says_so():
    story = Unlabelled(days=7)
    story.serve(AFTERNOON)
    story.serve(HOUR, lambda f: {"age": f["tenure"], "tenure": f["age"]})
    assert sorted(named(story)) == ["age", "tenure"]
    assert sorted(each.delivered_severity for each in story.incidents()) == ["info", "warning"]
    assert all("The two seem to be swapped" in each.summary for each in story.incidents())


@pytest.mark.parametrize("change", [null_amount, lambda f: {"amount": f["amount"] * 0}], ids=["null", "constant"])
def test_a_break_late_in_the_day_outlasts_midnight(change):
    story = Unlabelled(days=7, rows_a_day=6000)
    story.serve(23 * HOUR)
    story.serve(2 * DAY, change)
    assert [(each.feature, each.ended) for each in story.incidents("FeatureBroken")] == [("amount", None)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda f: {"country": f["country"] + "-EU"}, "a value never seen before"),
        (lambda f: {"country": np.full(len(f["age"]), "de", object)}, "the same for every prediction"),
    ],
    ids=["recoded", "constant"],
)
def test_a_category_that_breaks_in_the_afternoon_is_named_after_its_first_whole_day(change, words):
    story = Unlabelled(days=7, rows_a_day=1000)
    story.serve(AFTERNOON)
    story.serve(2 * DAY - AFTERNOON, change)
    (incident,) = story.incidents("FeatureBroken")
    assert (incident.feature, words in incident.summary) == ("country", True)


def test_a_break_in_a_canary_names_that_version():
    story = Unlabelled(days=7, rows_a_day=1000)
    for _ in range(19):
        story.queue(DAY)
    story.serve(DAY, null_amount, "v2")
    (incident,) = story.incidents("FeatureBroken")
    assert alert_labels("model", incident).items() >= {"feature": "amount", "version": "v2"}.items()


def test_a_break_in_a_version_with_half_the_traffic_names_it_and_gives_its_share():
    story = Unlabelled(days=7, rows_a_day=5000)
    story.queue(DAY)
    story.serve(DAY, null_amount, "v2")
    (incident,) = story.incidents("FeatureBroken")
    assert alert_labels("model", incident)["version"] == "v2"
    assert "missing from 100% of predictions" in incident.summary
    assert "in version v2" in incident.summary


def serve_days(days, size, features_at):
    """`features_at` takes the random generator and each row's time in days."""
    story = Story(task="regression", horizon="90d", settle="90d", features="*", windows=["7d"])
    moment = np.sort(story.random.random(days * size))
    rows = Table(deliveries(story.random, len(moment)), moment=moment)
    story.tell(rows, days * DAY, labelled=0, features=features_at(story.random, moment * days))
    return story


def seasons_and_trends(random, time):
    size = len(time)
    day = time.astype(int)
    date = np.datetime64(START, "us").astype("M8[D]") + day
    month = date.astype("M8[M]")
    weekend = day % 7 > 4
    at_night = time % 1 < 0.25
    return {
        "hour": time % 1 * 24 // 1,
        "weekday": day % 7,
        "day of month": (date - month).astype(int) + 1,
        "month": np.array(["Jan", "Feb", "Mar"], object)[month.astype(int) % 12],
        "holiday": day == 40,
        "epoch": 1.578e9 + time * 86400,
        "temperature": 10 - 10 * np.cos(time / 58) - 4 * np.cos(time * 2 * np.pi) + random.normal(0, 2, size),
        "rising price": random.lognormal(3, 1, size) * 1.01**time,
        "basket": random.lognormal(3, 0.5, size) * np.where(weekend, 1.5, 1),
        "heavy tail": random.pareto(1.1, size),
        "sparse": np.where(random.random(size) < 0.97, np.nan, random.lognormal(0, 2, size)),
        "absent at night": np.where(at_night & (random.random(size) < 0.6), np.nan, random.normal(size=size)),
        "app release": as_text((time - random.exponential(3, size)) // 14, "release {}"),
    }


@pytest.mark.parametrize("rows_a_day", [100, 1500])
def test_seasons_and_trends_raise_no_alert(rows_a_day):
    story = serve_days(58, rows_a_day, seasons_and_trends)
    assert [each.summary for each in story.incidents("FeatureBroken")] == []
    assert story.engine.rule_states()["FeatureBroken"] == "ok"


def test_a_harmless_gap_each_weekend_is_learned_from_the_first_two():
    def stock_price(random, time):
        return {"price": np.where(time % 7 >= 5, np.nan, random.normal(100, 5, len(time)))}

    story = serve_days(36, 1000, stock_price)
    assert [(each.since - START) // DAY for each in story.incidents("FeatureBroken")] == [5, 12]


def test_outages_at_other_times_of_the_week_each_warn():
    story = Unlabelled(days=7, rows_a_day=1000)
    for _ in range(3):
        story.serve(DAY, null_amount)
        story.serve(4 * DAY)
    assert [(each.since - START) // DAY for each in story.incidents() if each.severity == "warning"] == [7, 12, 17]


def priced(story, days, change):
    """A price that depends on `age` alone, with labels at once. The model is given the changed features."""
    features = draw(story.random, days * 500)
    served = features | change(features)
    price = 100 + 2 * features["age"] + story.random.normal(0, 10, days * 500)
    rows = Table(prediction=100 + 2 * np.nan_to_num(served["age"], nan=48.5), value=price)
    story.tell(rows, days * DAY, features=served)


def after_break(change):
    story = Story(task="regression", features="*", reference_days=14)
    priced(story, 21, sound)
    for _ in range(9):
        priced(story, 1, change)
    return story


@pytest.mark.parametrize(
    "change",
    [lambda f: {"age": f["age"] * 12}, lambda f: {"age": f["age"] * np.nan, "tenure": f["tenure"] * np.nan}],
    ids=["unit", "two go null"],
)
def test_a_harmful_break_is_one_page_that_names_the_feature_and_says_to_fix_the_pipeline(change):
    story = after_break(change)
    assert len(story.incidents()) > 2  # the output and the quality broke with it
    (page,) = story.pages
    assert "`age`" in " ".join([page.summary, *page.explanation])
    assert Reviewer("model", story.engine, {}).verdict().verdict == "fix the pipeline"


def test_a_break_in_a_feature_that_the_model_ignores_only_warns():
    story = after_break(amount_in_cents)
    assert [(each.feature, each.severity) for each in story.incidents()] == [("amount", "warning")]


def test_a_break_that_moves_the_output_pages_before_any_label():
    story = Story(task="regression", features="*", horizon="45d", settle="45d")
    for span, unit in (8 * DAY, 1.0), (2 * HOUR, 0.1):
        features = draw(story.random, 10_000 * span // DAY)
        features["age"] *= unit
        rows = Table(prediction=100 + features["age"] + 5 * features["tenure"])
        story.tell(rows, span, labelled=0, features=features)
    (page,) = story.pages
    assert (page.feature, "The mean of the model's output has gone" in page.summary) == ("age", True)


def test_a_whole_feature_store_failing_is_one_warning_that_counts_them():
    def failing(random, time):
        return {f"x{n}": np.where(time < 3, random.normal(size=len(time)), np.nan) for n in range(500)}

    incidents = serve_days(4, 100, failing).incidents("FeatureBroken")
    assert [each.delivered_severity for each in incidents] == ["warning", *["info"] * 9]
    assert "In all, 500 features have broken." in incidents[0].summary
