"""A shadow version is compared with the champion on the rows that both scored."""

import numpy as np
import pytest

from scorewatch.columns import Table
from tests.review.weeks import QUICK, reviewed, section
from tests.stories import Story


def contest(sharper, share=1.0, **settings):
    """Rows differ in difficulty far more than the versions do. The shadow's errors are smaller by `sharper`."""
    story = Story(task="regression", shadow=["v2"], **QUICK | settings)
    size = 150
    for _ in range(8):
        actual = story.random.normal(100, 30, size)
        error = story.random.normal(size=size) * np.exp(story.random.normal(size=size))
        theirs = (1 - sharper) * error + story.random.normal(0, 0.1, size)
        moment = story.random.random(size)
        shadowed = Table(prediction=actual + theirs, value=actual, moment=moment).take(np.arange(round(share * size)))
        shadowed["variant"] = np.ones(shadowed.size, np.uint32)
        story.add(shadowed, version="v2", labelled=0)
        story._ids -= shadowed.size  # the champion scores the same ids
        story.tell(Table(prediction=actual + error, value=actual, moment=moment))
    return reviewed(story)


def test_a_small_gain_on_the_same_rows_is_promoted_though_the_two_intervals_overlap():
    found = contest(sharper=0.06)
    champion, shadow = section(found, "Versions").tables[0].rows

    assert found.verdict == "promote"
    assert "on the same rows" in found.reason
    assert shadow[3].upper > champion[3].value
    assert shadow[4].upper < 0


def test_a_shadow_that_scores_some_of_the_rows_is_judged_on_those():
    found = contest(sharper=0.1, share=0.4, features=["unused"])
    assert found.verdict == "promote"
    assert "on the rows that both did" in found.reason


@pytest.mark.parametrize("sharper", [0.0, -0.1])
def test_a_shadow_that_is_no_better_is_not_promoted(sharper):
    assert contest(sharper).verdict != "promote"
