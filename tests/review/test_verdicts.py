"""Simulated stories, each on several seeds, and the verdict that each must get."""

import numpy as np
import pytest

from scorewatch.columns import Coded, Ragged, Table
from scorewatch.review.review import review
from scorewatch.time import DAY
from scorewatch.windows.history import Period
from tests.stories import MODELS, START, Story, deliveries, fraud, searches

QUICK = {"windows": ["2d", "7d"], "reference_days": 14, "default_rules": {"OutputBroken": False}}


def told(seed, last_week, before=None, **settings):
    story = Story(seed, **QUICK | settings)
    for day in range(24):
        (last_week if day >= 17 else before or (lambda s: s.tell(MODELS[s.config.task.name](s.random))))(story)
    return review("model", story.engine, {})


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


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", STORIES)
def test_each_story_gets_its_verdict(name, seed):
    verdict, last_week, settings = STORIES[name]
    found = told(seed, last_week, **settings)
    assert found.verdict == verdict, found.reason


def findings(found, title):
    return " ".join(next(section for section in found.sections if section.title == title).findings)


def test_the_evidence_says_whether_the_last_retrain_helped():
    found = told(0, lambda s: s.tell(fraud(s.random, fall=-1.5), version="v2"))
    assert "from v1 to v2 on 2020-01-23, helped" in found.evidence[-1]


def test_the_calibration_map_undoes_a_shift_on_days_it_was_not_fitted_to():
    fitted = told(0, lambda s: s.tell(fraud(s.random, shift=1.0))).calibration_map
    assert (fitted["slope"], fitted["intercept"]) == pytest.approx((1, -1), abs=0.15)
    assert fitted["log_loss_after"] < 0.9 * fitted["log_loss_before"]


def cities(easy=1000, hard=1000, fall=0.0, bias=0.0):
    def tell(story):
        story.add(deliveries(story.random, hard, fall=3, bias=bias), city="hard")
        story.add(deliveries(story.random, 1000), city="plain")
        story.tell(deliveries(story.random, easy, fall=fall, bias=-bias), city="easy")

    return tell


@pytest.mark.parametrize(
    ("last_week", "finding"),
    [
        (cities(easy=200, hard=3000), "Most of the change comes from the mix of city"),
        (cities(fall=2), "For city easy, MAE went from"),
        (cities(bias=3), "run high for city hard and low for easy. Overall the two cancel"),
    ],
)
def test_segments_tell_a_worse_one_from_a_changed_mix_and_show_errors_that_cancel(last_week, finding):
    assert finding in findings(told(0, last_week, cities(), task="regression", segments=["city"]), "Segments")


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
        found = review("model", story.engine, {}, period)
        assert (found.verdict, found.sections) == ("too early to tell", [])


def test_a_version_that_decays_weeks_after_its_deploy_is_retrained_not_rolled_back():
    story = Story(task="regression", **QUICK | {"reference_days": 5})
    for day in range(30):
        story.tell(deliveries(story.random, 300, fall=2 * (day >= 22)), version="v1" if day < 8 else "v2")
    assert review("model", story.engine, {}).verdict == "retrain"


def test_a_classifier_that_is_worse_than_chance_needs_no_reference():
    story = Story(task="multiclass", **QUICK)
    for _ in range(8):
        rows = MODELS["multiclass"](story.random, 300)
        story.tell(Table(rows, prediction=rows["prediction"] % 5 + 1))
    assert review("model", story.engine, {}).verdict == "retrain"


def test_an_output_that_is_broken_now_leaves_past_weeks_alone():
    story = Story(task="regression", windows=["2d"], reference_days=5)
    for season in [1] * 16 + [0]:
        story.tell(deliveries(story.random, 300, season=season))
    assert review("model", story.engine, {}).verdict == "fix the pipeline"
    assert review("model", story.engine, {}, Period(START + 7 * DAY, START + 14 * DAY)).verdict == "keep"
