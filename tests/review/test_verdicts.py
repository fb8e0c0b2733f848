"""Simulated stories, and the verdict that each must get. `reviewed` also looks for contradictions."""

import numpy as np
import pytest

from scorewatch.columns import Coded, Ragged, Table
from scorewatch.review.review import review
from scorewatch.time import DAY, HOUR
from scorewatch.windows.history import Period
from scorewatch.windows.panes import Scope
from tests.review.weeks import QUICK, findings, reviewed, told
from tests.stories import COLLAPSE, MODELS, START, Story, chargebacks, deliveries, fraud, searches


def challenger(story):
    story.add(fraud(story.random, fall=-1.5), version="v2")
    story.tell(fraud(story.random))


def timid(story):
    story.tell(fraud(story.random, shift=-2.5))


def scarce(story):
    story.tell(fraud(story.random, 100))


STORIES = {
    "healthy": ("keep", lambda s: s.tell(fraud(s.random)), {}),
    "worse ordering": ("retrain", lambda s: s.tell(fraud(s.random, fall=1.0)), {}),
    "scores shifted but ordered": ("recalibrate", lambda s: s.tell(fraud(s.random, shift=1.0)), {}),
    "a better threshold": ("move the threshold", timid, {"before": timid}),
    "costs that call for a lower threshold": (
        "move the threshold",
        lambda s: s.tell(fraud(s.random)),
        {"costs": {"false_positive": 5, "false_negative": 180}},
    ),
    "a bad deploy": ("roll back", lambda s: s.tell(fraud(s.random, fall=1.5), version="v2"), {}),
    "a better challenger": ("promote", challenger, {"shadow": ["v2"]}),
    "a broken label feed": ("fix the pipeline", lambda s: s.tell(fraud(s.random), labelled=0.3), {}),
    "too few labels": ("too early to tell", scarce, {"before": scarce}),
    "a biased forecast": ("recalibrate", lambda s: s.tell(deliveries(s.random, bias=4)), {"task": "regression"}),
    "a noisier forecast": ("retrain", lambda s: s.tell(deliveries(s.random, fall=1)), {"task": "regression"}),
    "a busier season": ("keep", lambda s: s.tell(deliveries(s.random, season=1.4)), {"task": "regression"}),
    "a worse classifier": ("retrain", lambda s: s.tell(MODELS["multiclass"](s.random, fall=1)), {"task": "multiclass"}),
    "a healthy ranker": ("keep", lambda s: s.tell(searches(s.random)), {"task": "ranking"}),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", STORIES)
def test_each_story_gets_its_verdict(name, seed):
    verdict, last_week, settings = STORIES[name]
    found = told(seed, last_week, **settings)
    assert found.verdict == verdict, found.reason


def test_the_evidence_says_whether_the_last_retrain_helped():
    found = told(0, lambda s: s.tell(fraud(s.random, fall=-1.5), version="v2"))
    assert "from v1 to v2 on 2020-01-23, helped" in found.evidence[-1]


def test_the_calibration_map_undoes_a_shift_on_days_it_was_not_fitted_to():
    fitted = told(0, lambda s: s.tell(fraud(s.random, shift=1.0))).calibration_map
    assert (fitted["slope"], fitted["intercept"]) == pytest.approx((1, -1), abs=0.15)
    assert fitted["log_loss_after"] < 0.9 * fitted["log_loss_before"]


def test_cutoffs_that_disagree_are_pointed_out():
    def clicks_at(places, chances):
        def tell(story):
            rows = searches(story.random)
            clicked = story.random.choice([*places, -1], rows.size, p=[*chances, 1 - sum(chances)])
            items = rows["items"].values.reshape(-1, 10)[clicked >= 0, clicked[clicked >= 0]]
            judged = Ragged.of((clicked >= 0).astype(int), items)
            story.tell(Table(rows, judged=judged, grades=Ragged(judged.offsets, np.ones(len(items)))))

        return tell

    text = findings(told(0, clicks_at([0, 4], [0.2, 0.75]), clicks_at([0], [0.4]), task="ranking"), "Cutoffs")
    assert "NDCG@10 is up but NDCG@3 is down" in text
    assert "MRR is down" in text


def test_no_verdict_rests_on_unsettled_days():
    story = Story(**QUICK | {"horizon": "9d", "settle": "9d", "segments": ["city"]})
    for _ in range(5):
        story.tell(fraud(story.random), city=Coded(np.zeros(20_000, int), ["Lisbon"]))
    for period in (None, Period(START, START + 5 * DAY)):
        found = reviewed(story, period)
        assert (found.verdict, found.sections) == ("too early to tell", [])


def test_a_version_that_decays_weeks_after_its_deploy_is_retrained_not_rolled_back():
    story = Story(task="regression", **QUICK | {"reference_days": 5})
    for day in range(30):
        story.tell(deliveries(story.random, 300, fall=2 * (day >= 22)), version="v1" if day < 8 else "v2")
    assert reviewed(story).verdict == "retrain"


def test_a_classifier_that_is_worse_than_chance_needs_no_reference():
    story = Story(task="multiclass", **QUICK)
    for _ in range(8):
        rows = MODELS["multiclass"](story.random, 300)
        story.tell(Table(rows, prediction=rows["prediction"] % 5 + 1))
    assert reviewed(story).verdict == "retrain"


def test_an_output_that_is_broken_now_leaves_past_weeks_alone():
    story = Story(task="regression", windows=["2d"], reference_days=5)
    for season in [1] * 16 + [0]:
        story.tell(deliveries(story.random, 300, season=season))
    assert reviewed(story).verdict == "fix the pipeline"
    assert reviewed(story, Period(START + 7 * DAY, START + 14 * DAY)).verdict == "keep"


def forecasts(days, size=300, **settings):
    story = Story(task="regression", **{"windows": ["2d", "7d"], "reference_days": 7} | settings)
    for _ in range(days):
        story.tell(deliveries(story.random, size))
    return story


def test_a_week_with_few_labels_is_lengthened_and_says_so():
    found = reviewed(forecasts(35, size=3))
    weeks = (found.period[1] - found.period[0]) // (7 * DAY)
    assert weeks > 1
    assert f"A week has too few labels, so the period is {weeks} weeks long." in found.evidence


def test_no_keep_is_given_for_a_week_that_is_worse_than_healthy_ones_stray():
    story = forecasts(16, size=20, default_rules=False)
    verdicts = []
    for _ in range(7):
        story.tell(deliveries(story.random, 20, fall=2.5))
        verdicts.append(reviewed(story, Period(story.now - 7 * DAY, story.now)).verdict)
    assert list(dict.fromkeys(verdicts)) == ["keep", "too early to tell", "retrain"]


def test_a_period_before_the_first_prediction_or_after_the_last_says_so():
    story = forecasts(3)
    assert "The first prediction is from 2020-01-06" in reviewed(story, Period(START - 9 * DAY, START - DAY)).reason
    assert "has settled yet" in reviewed(story, Period(START + 30 * DAY, START + 37 * DAY)).reason


def test_rejected_rows_and_left_out_days_are_mentioned():
    story = forecasts(16, exclude=[{"from": "2020-01-18", "to": "2020-01-18"}])
    facts = " ".join(reviewed(story, rejected={"outcomes": {"bad_actual": 12}}).evidence)
    assert "1 day (2020-01-18)" in facts
    assert "12 outcomes have been rejected" in facts


def test_a_bad_deploy_is_rolled_back_and_then_left_out_of_the_card_and_the_table_alike():
    story = forecasts(16, size=2400, windows=["1d", "7d"])
    story.tell(deliveries(story.random, 700, fall=6), 7 * HOUR, version="v2")
    during = reviewed(story)
    assert (during.verdict, during.figure.rows) == ("roll back", "version v2 since 2020-01-22 00:00 UTC")
    assert reviewed(story, scope=Scope("v1")).verdict == "keep"

    story.tell(deliveries(story.random, 4100), 41 * HOUR)
    after = reviewed(story)
    (mae, *_) = after.sections[0].tables[0].rows
    assert after.verdict == "keep"
    assert after.figure.estimate == mae[1]
    assert mae[1].value == pytest.approx(after.figure.reference, rel=0.03)


def test_a_weeks_alerts_include_one_that_was_noticed_just_after_it():
    story = forecasts(20)
    for _ in range(5):
        story.tell(deliveries(story.random, 300, fall=1.5))
    (page,) = story.pages
    week = Period(START + 14 * DAY, START + 21 * DAY)
    assert page.started > week.end
    assert page in reviewed(story, week).alerts


def test_a_fall_in_young_days_decides_and_the_card_has_the_value_that_the_reason_gives():
    story = Story(every=99 * DAY, horizon="10d", settle="10d", default_label=0, reference_days=14)
    for day in range(34):
        story.tell(chargebacks(story.random, lost=COLLAPSE * (day >= 26), slower=0.3))
    story.catch_up()
    found = reviewed(story)
    assert (found.verdict, found.follows) == ("retrain", "QualityFell")
    assert found.figure.estimate.value < 0.45 < found.metrics[0].estimate.value
    assert found.reason.startswith(str(found.figure))


def test_a_model_that_has_just_been_replaced_is_not_sent_for_retraining_again():
    story = forecasts(16, default_rules={"QualityFell": False})
    for _ in range(7):
        story.tell(deliveries(story.random, 300, fall=2))
    assert reviewed(story).verdict == "retrain"
    for _ in range(2):
        story.tell(deliveries(story.random, 300), version="v2")
    found = reviewed(story)
    assert found.verdict == "too early to tell"
    assert "version v2 took over on 2020-01-29" in found.reason


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [({"metric": "mae", "above": 1}, "retrain"), ({"metric": "predictions", "below": 5000}, "fix the pipeline")],
)
def test_a_users_own_critical_rule_is_never_answered_with_keep(rule, verdict):
    found = reviewed(forecasts(16, alerts=[{"name": "Ours", "window": "2d", "severity": "critical", **rule}]))
    assert (found.verdict, found.follows) == (verdict, "Ours")


def test_heavy_tails_are_called_that():
    def with_outliers(story):
        rows = deliveries(story.random, 300)
        rows["value"][:3] += 25
        story.tell(rows)

    assert "the tails are heavy" in findings(told(0, with_outliers, with_outliers, task="regression"), "Errors")


@pytest.mark.parametrize("task", MODELS)
def test_a_model_without_any_label_yet_gets_a_review(task):
    story = Story(task=task)
    story.add(MODELS[task](story.random), labelled=0)
    story.monitor.add_events(story._predictions.pop(), Table())
    found = review("model", story.engine, {})
    assert (found.verdict, found.period) == ("too early to tell", None)
