"""How often the default rules page on a healthy simulated model, and how soon on a bad one.

Events with continuous scores go through the real join, panes and rules. Run: python -m benchmarks.alerts
"""

import argparse
import math
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Coded, Table
from scorewatch.time import DAY, HOUR, MINUTE
from tests.stories import COLLAPSE, FALL, MODELS, START, Story, chargebacks, deliveries, fraud

SLOW = {"horizon": "45d", "settle": None, "default_label": 0}
QUICK = {"default_label": 0}
REGRESSION = {"task": "regression"}
HOLIDAYS = (45, 120, 121, 200, 290, 357, 358, 359)  # days of the year


class Scenario(NamedTuple):
    runs: int
    settings: dict
    tell: Callable  # one day, from the story, the day's number and the days since the break began
    breaks: bool = False  # or else each run is a healthy year
    healthy_days: int = 60  # before either


def _fraud(**options):
    return lambda story, day, since: story.tell(fraud(story.random, **options))


def _model(story, day, since):
    story.tell(MODELS[story.config.task.name](story.random, fall=float(since >= 0)))


def _weekly(story, day, since):
    """Weekends have less traffic, more fraud, and of a harder kind."""
    story.tell(fraud(story.random, 12_000, 0.5, 0.0065) if day % 7 > 4 else fraud(story.random))


def _segments(story, day, since):
    shares = 1 / np.arange(1, 51)
    regions = Coded(story.random.choice(50, 20_000, p=shares / shares.sum()), [str(n) for n in range(50)])
    story.tell(fraud(story.random), region=regions)


def _rarer(story, day, since):
    story.tell(fraud(story.random, prevalence=0.005 * (0.26 if day >= 60 else 1.0)))


def _seasons(story, day, since):
    story.tell(deliveries(story.random, season=1.25 - 0.25 * math.cos(2 * math.pi * day / 365)))


def _weather(story):
    """Spells of a few days and of a month, each with a standard deviation of 1."""
    keeps = np.array([0.7, 0.97])
    before = getattr(story, "weather", story.random.normal(size=2))
    story.weather = keeps * before + np.sqrt(1 - keeps**2) * story.random.normal(size=2)
    return story.weather


def _correlated(size, factor=1.0):
    """Errors wander by a quarter and by a tenth, and after the break are `factor` times larger."""

    def tell(story, day, since):
        harder = math.exp(_weather(story) @ [0.25, 0.1]) * (factor if since >= 0 else 1.0)
        story.tell(deliveries(story.random, size, fall=3 * (harder - 1)))

    return tell


def _correlated_fraud(story, day, since):
    story.tell(fraud(story.random, fall=_weather(story) @ [0.25, 0.1]))


def _holidays(story, day, since):
    holiday = day % 365 in HOLIDAYS
    if story.config.task.name == "binary":
        story.tell(fraud(story.random, fall=2.0 * holiday))
    else:
        story.tell(deliveries(story.random, fall=4.5 * holiday))


def _thin(story, day, since):
    story.tell(deliveries(story.random, 30, fall=3.0 * (since >= 0)))


def _versions(story, day, since):
    story.tell(fraud(story.random, fall=float(since >= 0)), version=f"v{day}")


def _deploy(story, day, since):
    story.tell(fraud(story.random, fall=float(since >= 0)), version="v2" if since >= 0 else "v1")


def _slide_share(since):
    return min(max(since + 0.5, 0) / 42, 1)


def _slide(story, day, since):
    """PR-AUC goes down a straight line. It is not quite linear in `fall`."""
    share = _slide_share(since)
    story.tell(fraud(story.random, fall=share * (1 + 0.145 * (1 - share))))


def _wrong_unit(size):
    def tell(story, day, since):
        rows = deliveries(story.random, size)
        story.tell(Table(rows, prediction=rows["prediction"] * (60 if since >= 0 else 1)))

    return tell


def _slow(lost=0.0, sliding=False, **options):
    def tell(story, day, since):
        share = _slide_share(since) if sliding else since >= 0
        story.tell(chargebacks(story.random, lost=lost * share, **options))

    return tell


def _slower(story, day, since):
    story.tell(chargebacks(story.random, slower=1.5 if day % 240 >= 120 else 1.0))


def _held(until):
    """`until` gives the time at which each label comes, and with which it is stamped."""

    def tell(story, day, since):
        rows = chargebacks(story.random, reviewed=0.6)
        made = day * DAY + (rows["moment"] * DAY).astype(np.int64)
        story.tell(Table(rows, delay=until(made + rows["delay"]) - made))

    return tell


def _outage(due):
    return np.where(due % (120 * DAY) >= 110 * DAY, due - due % (120 * DAY) + 120 * DAY, due)


def _nightly(due):
    return due - due % DAY + DAY + 2 * HOUR


SCENARIOS = {
    "clean": Scenario(40, QUICK, _fraud()),
    "bursty": Scenario(40, QUICK, _fraud(bursty=True)),
    "weekly rhythm": Scenario(20, QUICK, _weekly),
    "correlated days, fraud": Scenario(40, QUICK, _correlated_fraud),
    "holidays, fraud": Scenario(20, QUICK, _holidays),
    "50 segments": Scenario(10, QUICK | {"segments": ["region"]}, _segments),
    "prevalence falls to 26%": Scenario(20, QUICK, _rarer),
    "a new version daily": Scenario(20, QUICK, _versions),
    "busier seasons": Scenario(40, REGRESSION, _seasons),
    "correlated days": Scenario(100, REGRESSION, _correlated(1000)),
    "holidays": Scenario(40, REGRESSION, _holidays),
    "30 rows a day": Scenario(100, REGRESSION, _thin),
    "30 rows a day, correlated": Scenario(100, REGRESSION, _correlated(30)),
    "multiclass": Scenario(40, {"task": "multiclass"}, _model),
    "ranking": Scenario(40, {"task": "ranking"}, _model),
    "chargebacks": Scenario(30, SLOW, _slow()),
    "chargebacks, same-day reviews": Scenario(20, SLOW, _slow(reviewed=0.6)),
    "chargebacks, ten-day outages": Scenario(20, SLOW, _held(_outage)),
    "chargebacks, nightly batches": Scenario(20, SLOW, _held(_nightly)),
    "chargebacks, delays grow by half": Scenario(20, SLOW, _slower),
    "sudden fall": Scenario(40, QUICK, _model, True),
    "six-week slide": Scenario(40, QUICK, _slide, True),
    "sudden fall with a deploy": Scenario(20, QUICK, _deploy, True),
    "sudden fall, a new version daily": Scenario(20, QUICK, _versions, True),
    "sudden fall, regression": Scenario(20, REGRESSION, _model, True),
    "sudden fall, multiclass": Scenario(20, {"task": "multiclass"}, _model, True),
    "sudden fall, ranking": Scenario(20, {"task": "ranking"}, _model, True),
    "errors double, 30 rows a day": Scenario(40, REGRESSION, _thin, True),
    "errors double, correlated days": Scenario(40, REGRESSION, _correlated(1000, 2.0), True),
    "wrong unit": Scenario(20, REGRESSION, _wrong_unit(1000), True),
    "wrong unit, 30 rows a day": Scenario(20, REGRESSION, _wrong_unit(30), True),
    "chargebacks, collapse": Scenario(30, SLOW, _slow(COLLAPSE), True, 90),
    "chargebacks, fall": Scenario(30, SLOW, _slow(FALL), True, 90),
    "chargebacks, slide": Scenario(30, SLOW, _slow(FALL, sliding=True), True, 90),
    "chargebacks, collapse with same-day reviews": Scenario(20, SLOW, _slow(COLLAPSE, reviewed=0.6), True, 90),
    "chargebacks, collapse on day 10": Scenario(20, SLOW, _slow(COLLAPSE), True, 10),
}


def run(name, seed):
    """The days from the break to each page, whether the last still fires, and the number of warnings."""
    scenario = SCENARIOS[name]
    story = Story(seed, every=14 * DAY, **scenario.settings)
    onset = scenario.healthy_days + seed % 7
    days = onset + 70 if scenario.breaks else 365 + 28
    for day in range(days):
        scenario.tell(story, day, day - onset if scenario.breaks else -math.inf)
    story.catch_up()
    warnings = [incident.name for incident in story.incidents() if incident.delivered_severity == "warning"]
    pages = [(page.started - START) / DAY - onset for page in story.pages]
    return pages, bool(pages) and story.pages[-1].ended is None, warnings


def click_model(days, seed):
    """Minutes to page a bad deploy of a model with 2,000 rows a minute, a 30-minute horizon and a 15-minute window."""
    settings = {"horizon": "30m", "settle": "30m", "windows": ["15m", "1d"], "reference_days": 7}
    story = Story(seed, **settings | QUICK)
    for _ in range(days * 48 + 2 + seed):
        story.tell(fraud(story.random, 60_000, prevalence=0.03), 30 * MINUTE)
    deployed = story.now
    earlier = len(story.pages)
    for _ in range(8):
        story.tell(fraud(story.random, 60_000, fall=2.0, prevalence=0.03), 30 * MINUTE, version="v2")
    return (story.pages[earlier].started - deployed) / MINUTE if story.pages[earlier:] else math.inf, earlier


def _row(name, results):
    if not SCENARIOS[name].breaks:
        years = len(results) * (365 + 28) / 365
        pages = sum(len(pages) for pages, _, _ in results)
        warnings = [name for _, _, names in results for name in names]
        commonest = f" (most often `{statistics.mode(warnings)}`)" if warnings else ""
        paged = f"{pages} pages, {pages / years:.2f} a year"
        return f"| {name} | {years:.0f} years | {paged} | {len(warnings) / years:.1f} warnings a year{commonest} |"
    days = sorted(next((day for day in pages if day > 0), math.inf) for pages, _, _ in results)
    held = sum(len(pages) == 1 and firing for pages, firing, _ in results)
    slowest = days[math.ceil(0.9 * len(days)) - 1]
    delay = f"median {statistics.median(days):.1f} days, 90% in {slowest:.1f}"
    return f"| {name} | {len(results)} runs | {delay} | {held} paged once and stayed on |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the names of the scenarios to run; default: all")
    parser.add_argument("--share", type=float, default=1.0, help="run this share of each scenario's seeds")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=None)
    arguments = parser.parse_args()

    def wanted(name):
        return any(part in name for part in arguments.names or [""])

    with ProcessPoolExecutor(arguments.jobs) as pool:
        for name in filter(wanted, SCENARIOS):
            runs = math.ceil(SCENARIOS[name].runs * arguments.share)
            seeds = range(arguments.first_seed, arguments.first_seed + runs)
            print(_row(name, list(pool.map(run, [name] * runs, seeds))), flush=True)
        for days in (7, 3) if wanted("click model") else ():
            seeds = range(math.ceil(3 * arguments.share))
            minutes, false = zip(*pool.map(click_model, [days] * len(seeds), seeds), strict=True)
            print(
                f"Click model after {days} days: {min(minutes):.0f} to {max(minutes):.0f} minutes; {sum(false)} false."
            )


if __name__ == "__main__":
    main()
