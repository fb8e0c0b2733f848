"""A regression's and a multiclass model's error, as estimated from their outputs before labels arrive."""

import numpy as np
import pytest

from scorewatch.columns import Ragged, Table
from scorewatch.time import DAY
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE
from tests.stories import Story, deliveries

SIZE = 14_000  # rows in two weeks


def longer_deliveries(random, harder):
    """Returns the rows and their true MAE. Errors grow with the prediction."""
    rows = deliveries(random, SIZE, season=1.5 if harder else 1.0)
    return rows, np.abs(rows["prediction"] - rows["value"]).mean()


def vaguer_intents(random, harder):
    """Returns the rows and their true accuracy. The model is overconfident, so its probabilities need calibrating."""
    true = random.dirichlet(np.full(5, 0.6 if harder else 0.15), SIZE)
    label = (true.cumsum(axis=1) < random.random((SIZE, 1))).sum(axis=1).clip(max=4) + 1
    stated = true**1.5 / (true**1.5).sum(axis=1, keepdims=True)
    top = (stated.argmax(axis=1) + 1).astype(np.uint16)
    lengths = np.full(SIZE, 5)
    rows = Table(
        prediction=top,
        top=top,
        confidence=stated.max(axis=1),
        value=label.astype(float),
        classes=Ragged.of(lengths, np.tile(np.arange(1, 6, dtype=np.uint16), SIZE)),
        probabilities=Ragged.of(lengths, stated.ravel()),
    )
    return rows, (top == label).mean()


@pytest.mark.parametrize(
    ("task", "metric", "draw"), [("regression", "mae", longer_deliveries), ("multiclass", "accuracy", vaguer_intents)]
)
def test_harder_rows_are_estimated_without_labels_and_warned_of(task, metric, draw):
    story = Story(task=task, reference_days=10, windows=["7d"])
    rows, usual = draw(story.random, harder=False)
    story.tell(rows, 14 * DAY)
    rows, truth = draw(story.random, harder=True)
    story.tell(rows, 14 * DAY, labelled=0)

    reading = story.history.read(WHOLE, Period(story.now - 14 * DAY, story.now))
    assert reading.samples == 0
    estimate = reading.estimated(story.engine.reference.calibration)[metric]
    assert abs(estimate - truth) < 0.2 * abs(usual - truth)
    (incident,) = story.incidents("EstimatedQualityFell")
    assert (incident.metric, incident.severity) == (metric, "warning")
