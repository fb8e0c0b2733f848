"""Five simulated models. Each makes the predictions at some times, and the outcomes that follow them."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from scorewatch.columns import Array
from scorewatch.time import DAY, HOUR, MINUTE

DAYS = 77  # of history before the demo goes live
LONGEST_DELAY_DAYS = 45
_SLIDE = (31, 73)
_BROKEN_FEATURE = 75.59
_BAD_DEPLOY = 73.5
_GARBLED = 0.0005  # share of arrivals without a usable time, to show what becomes of bad records
_INTENTS = ["billing", "password_reset", "shipping", "refund", "cancel", "other"]


class Events(NamedTuple):
    predictions: dict[str, Any]  # columns, with `row` saying which moment each belongs to
    outcomes: dict[str, Any]  # likewise, and `delay`


def fraud(random: Generator, day: Array) -> Events:
    """Fraudsters learn to look less extreme: PR-AUC slides from 0.58 to 0.44, while ROC-AUC stays near 0.97.

    Chargebacks take a median of seven days.
    """
    size = len(day)
    prevalence = 0.005
    region = random.choice(["europe", "north_america", "apac", "latam"], size, p=[0.4, 0.35, 0.15, 0.1])
    slide = np.interp(day, _SLIDE, (0.0, 1.0))
    healthy = NormalDist().inv_cdf(0.972) * np.hypot(1, 1.21)
    spread = 1.21 - 0.2 * slide
    centre = (NormalDist().inv_cdf(0.972) - 0.052 * slide) * np.hypot(1, spread)
    positive = random.random(size) < prevalence
    signal = np.where(positive, centre + spread * random.normal(size=size), random.normal(size=size))
    odds = prevalence / (1 - prevalence) / 1.21 * np.exp((signal**2 - ((signal - healthy) / 1.21) ** 2) / 2)
    rows = positive.nonzero()[0]
    return Events(
        {
            "row": np.arange(size),
            "version": np.full(size, "v12"),
            "score": (odds / (1 + odds)).round(7),
            "region": region,
        },
        {"row": rows, "delay": np.minimum(random.lognormal(np.log(7), 0.8, len(rows)), LONGEST_DELAY_DAYS - 1) * DAY},
    )


def eta(random: Generator, day: Array) -> Events:
    """A deploy feeds the model another trip's distance. Its answers look as usual, and R² goes below 0."""
    size = len(day)
    deployed = day >= _BAD_DEPLOY
    expected = 12 + random.gamma(4, 5, size)
    actual = expected * np.exp(0.13 * random.normal(size=size))
    prediction = np.where(deployed, 12 + random.gamma(4, 5, size), expected)
    columns = {"version": np.where(deployed, "v42", "v41"), "prediction": prediction.round(1)}
    city = random.choice(["Berlin", "Lisbon", "Warsaw"], size)
    logged = np.where(random.random(size) < _GARBLED, "n/a", actual.round(1).astype(object))
    return Events(
        {"row": np.arange(size), **columns, "city": city},
        {"row": np.arange(size), "delay": actual * MINUTE, "actual": logged},
    )


def price(random: Generator, day: Array) -> Events:
    """Healthy, until an upstream service begins to give a used car's mileage in metres."""
    size = len(day)
    kilometres = random.gamma(3, 25_000, size)
    age = (kilometres / 14_000 + random.gamma(2, 1, size)).round()
    fuel = random.choice(3, size, p=[0.55, 0.3, 0.15])
    automatic = random.random(size) < 0.4

    def worth(mileage: Array) -> Array:
        wear = np.exp(-0.06 * age - np.minimum(mileage, 300_000) / 250_000)
        return np.asarray(np.array([24_000, 27_000, 33_000])[fuel] * wear * np.where(automatic, 1.08, 1.0))

    mileage = (kilometres * np.where(day >= _BROKEN_FEATURE, 1000, 1)).round()
    features = {
        "mileage": mileage,
        "age": age,
        "fuel": np.array(["petrol", "diesel", "electric"])[fuel],
        "automatic": automatic,
    }
    paid = worth(kilometres) * np.exp(0.08 * random.normal(size=size))
    return Events(
        {"row": np.arange(size), "version": np.full(size, "v5"), "prediction": worth(mileage).round(), **features},
        {
            "row": np.arange(size),
            "delay": np.minimum(random.gamma(2, 2 * HOUR, size), 20 * HOUR),
            "actual": paid.round(),
        },
    )


def intent(random: Generator, day: Array) -> Events:
    """Healthy, with a better model running in its shadow for the last two weeks."""
    size = len(day)
    shares = np.array([0.3, 0.22, 0.18, 0.14, 0.1, 0.06])
    label = random.choice(len(shares), size, p=shares)
    channel = random.choice(["chat", "email", "phone"], size)
    rows = np.concatenate((np.arange(size), (day >= DAYS - 14).nonzero()[0]))
    skill = np.where(np.arange(len(rows)) < size, 2.2, 2.6)[:, None]
    signal = random.normal(size=(len(rows), len(shares))) + skill * np.eye(len(shares))[label[rows]]
    odds = shares * np.exp(skill * signal)
    probabilities = (odds / odds.sum(axis=1, keepdims=True)).round(5).tolist()
    columns = {"version": np.where(skill[:, 0] > 2.2, "v8", "v7"), "channel": channel[rows]}
    return Events(
        {"row": rows, **columns, "probabilities": [dict(zip(_INTENTS, row, strict=True)) for row in probabilities]},
        {
            "row": np.arange(size),
            "delay": np.minimum(random.gamma(2, HOUR, size), 20 * HOUR),
            "label": np.array(_INTENTS)[label],
        },
    )


def search(random: Generator, day: Array) -> Events:
    """Healthy. Clicks come one by one, and many queries get none."""
    size = len(day)
    items = random.integers(0, 50_000, (size, 1)) + 7 * np.arange(10)
    rows, places = (random.random((size, 10)) < 0.45 / np.arange(1, 11) ** 1.2).nonzero()
    return Events(
        {
            "row": np.arange(size),
            "version": np.full(size, "v3"),
            "items": items,
            "device": random.choice(["phone", "desktop"], size),
        },
        {"row": rows, "delay": random.uniform(0.05, 4, len(rows)) * MINUTE, "item": items[rows, places]},
    )


Model = Callable[[Generator, Array], Events]
# With the predictions of a day.
MODELS: dict[str, tuple[Model, int]] = {
    "fraud": (fraud, 20_000),
    "eta": (eta, 2400),
    "intent": (intent, 1000),
    "search": (search, 1500),
    "price": (price, 2500),
}
