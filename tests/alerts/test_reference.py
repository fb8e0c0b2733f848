"""How the reference grows, follows a better model and keeps out a slide."""

import pytest

from scorewatch.errors import UserError
from scorewatch.reference.building import build
from scorewatch.runtime.references import from_version
from scorewatch.time import DAY
from tests.stories import START, Story, deliveries, fraud


def mae(story):
    return story.engine.reference.levels["mae"].value


def test_it_grows_with_healthy_days():
    story = Story(task="regression", every=10 * DAY)
    for _ in range(100):
        story.tell(deliveries(story.random, 200))
    assert 70 <= story.engine.reference.days <= 86


def test_it_follows_a_better_version_so_that_losing_the_gain_pages():
    story = Story(reference_days=14)
    for day in range(50):
        story.tell(fraud(story.random, fall=-2.5 * (20 <= day < 40)), version="v1" if day < 20 else "v2")
    assert story.engine.reference.levels["pr_auc"].value > 0.8
    assert [page.name for page in story.pages] == ["QualityFell"]


@pytest.mark.parametrize("days", [100, 400])
def test_it_never_learns_a_slide(days):
    story = Story(task="regression", every=10 * DAY)
    for day in range(30 + days):
        story.tell(deliveries(story.random, 500, fall=max(day - 30, 0) / days))
        if day == 29:
            healthy = mae(story)
    assert mae(story) < 1.04 * healthy
    assert [(page.onset, page.ended) for page in story.pages] == [("gradual", None)]


def test_one_that_a_user_set_stays_as_it_is():
    story = Story(task="regression", reference_days=7)
    for _ in range(10):
        story.tell(deliveries(story.random))
    story.engine.set_reference(build(story.history, [START, START + DAY], "dates", story.engine.watched))
    given = mae(story)
    for _ in range(40):
        story.tell(deliveries(story.random, fall=-1.5), version="v2")
    assert (mae(story), story.engine.reference.source) == (given, "dates")
    assert story.engine.reference.levels["mae"].noise is not None


def test_learning_anew_accepts_a_fall():
    story = Story(task="regression", reference_days=7)
    for day in range(40):
        story.tell(deliveries(story.random, fall=2.0 * (day >= 10)))
        if day == 19:
            story.engine.set_reference(None)
    assert [page.ending for page in story.pages] == ["reference changed"]
    assert story.engine.rule_states()["QualityFell"] == "ok"


def test_it_can_be_set_from_one_of_the_versions_that_serve_together():
    story = Story(task="regression", every=10 * DAY)
    for _ in range(10):
        story.add(deliveries(story.random, 300), version="old")
        story.tell(deliveries(story.random, 300, fall=3.0), version="new")
    old, new = (from_version(story.config, story, name, None, None) for name in ("old", "new"))
    assert str(old).startswith("set from version old")
    assert new.levels["mae"].value == pytest.approx(2 * old.levels["mae"].value, rel=0.1)
    with pytest.raises(UserError, match="no version `odl`"):
        from_version(story.config, story, "odl", None, None)


def test_an_outage_too_short_to_page_is_not_learned_and_hides_no_later_fall():
    story = Story(task="regression")
    for day in range(60):
        story.tell(deliveries(story.random, 150, fall=1.5 * (day >= 45), bias=15 * (20 <= day < 23)))
    assert mae(story) == pytest.approx(3.35, rel=0.05)
    assert [page.name for page in story.pages] == ["QualityFell"]


def test_a_model_that_scores_once_a_month_has_its_reference_after_seven():
    story = Story(task="regression")
    sources = []
    for _ in range(7):
        story.tell(deliveries(story.random))
        story.wait(29 * DAY)
        sources.append(story.engine.reference.source)
    assert sources == ["learning"] * 6 + ["learned"]


def test_weekends_that_are_far_worse_are_learned_as_normal():
    story = Story(task="regression")
    for day in range(70):
        story.tell(deliveries(story.random, 200, fall=6.0 * (day % 7 > 4)))
    assert mae(story) == pytest.approx(3.35 * (5 + 2 * 3.05) / 7, rel=0.05)
    assert not story.incidents()
