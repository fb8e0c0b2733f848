"""A model's simulated inputs, and the ways in which they break."""

import numpy as np

from scorewatch.time import DAY
from tests.stories import Story, fraud

ROWS_A_DAY = 20_000


def draw(random, size):
    return {
        "amount": random.lognormal(3, 1, size).round(2),
        "age": random.integers(18, 80, size).astype(float),
        "tenure": random.gamma(2, 3, size),
        "country": random.choice(np.array(["de", "fr", "us", "br"], object), size, p=[0.4, 0.3, 0.2, 0.1]),
    }


def sound(features):
    return {}


def null_amount(features):
    return {"amount": features["amount"] * np.nan}


def amount_in_cents(features):
    return {"amount": features["amount"] * 100}


class Unlabelled(Story):
    """A fraud model whose labels are weeks away, after some healthy days."""

    def __init__(self, days, rows_a_day=ROWS_A_DAY, **settings):
        super().__init__(**{"horizon": "45d", "settle": "45d", "features": "*", "windows": ["7d"]} | settings)
        self._rows_a_day = rows_a_day
        self.serve(days * DAY)

    def serve(self, span, change=sound, version="v1"):
        self.queue(span, change, version)
        self.wait(span)

    def queue(self, span, change=sound, version="v1"):
        size = self._rows_a_day * span // DAY
        features = draw(self.random, size)
        self.add(fraud(self.random, size), span, version, labelled=0, features=features | change(features))
