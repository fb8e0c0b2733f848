"""How often the default rules page on a healthy model, and how soon on a bad one, beside two simple rules.

Simulated rows go into the product's own panes, windows and rules. Run: python -m benchmarks.alerts
"""

import argparse
import math
import statistics
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from scorewatch.alerts.registry import DEFAULT_RULES
from scorewatch.columns import Coded
from scorewatch.time import DAY, MINUTE
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE
from tests.stories import MODELS, START, Story, fraud

LEARNING = 29  # days
PAGING_ONLY = {name: False for name, severity in DEFAULT_RULES.items() if severity != "critical"}
RULES = ("scorewatch", "10% below the reference (7d)", "mean - 3 sd (1d)")


class Scenario(NamedTuple):
    runs: int
    task: str = "binary"
    kind: str = "clean"  # of noise
    fall: str = ""  # "sudden" or "slide"; with neither, each run is a healthy year


SCENARIOS = {
    "clean": Scenario(200),
    "bursty": Scenario(200, kind="bursty"),
    "weekly seasonality": Scenario(200, kind="seasonal"),
    "50 segments": Scenario(20, kind="segments"),
    "prevalence falls to 26%": Scenario(20, kind="rarer"),
    "regression, busier seasons": Scenario(20, "regression"),
    "multiclass": Scenario(20, "multiclass"),
    "ranking": Scenario(20, "ranking"),
    "sudden fall": Scenario(100, fall="sudden"),
    "six-week slide": Scenario(100, fall="slide"),
    "sudden fall, a new version daily": Scenario(60, kind="versions", fall="sudden"),
    "six-week slide, a new version daily": Scenario(60, kind="versions", fall="slide"),
    "sudden fall, regression": Scenario(20, "regression", fall="sudden"),
    "sudden fall, multiclass": Scenario(20, "multiclass", fall="sudden"),
    "sudden fall, ranking": Scenario(20, "ranking", fall="sudden"),
}


def _slide(days):
    """The fall at which PR-AUC has gone this many days down a straight six-week line. It is not quite linear in it."""
    share = min(max(days, 0) / 42, 1)
    return share * (1 + 0.145 * (1 - share))


def _tell_day(story, scenario, day, fall):
    random, options, labels = story.random, {}, {}
    if scenario.kind == "bursty":
        options = {"bursty": True}
    elif scenario.kind == "seasonal" and day % 7 > 4:  # weekends: less traffic, more fraud, and of a harder kind
        options, fall = {"size": 12_000, "prevalence": 0.0065}, fall + 0.5
    elif scenario.kind == "rarer" and day >= 2 * LEARNING:
        options = {"prevalence": 0.005 * 0.26}
    elif scenario.kind == "segments":
        shares = 1 / np.arange(1, 51)
        labels = {"region": Coded(random.choice(50, 20_000, p=shares / shares.sum()), [str(n) for n in range(50)])}
    elif scenario.kind == "versions":
        labels = {"version": f"v{day}"}
    elif scenario.task == "regression" and not scenario.fall:
        options = {"season": 1.25 - 0.25 * math.cos(2 * math.pi * day / 365)}
    story.tell(MODELS[scenario.task](random, fall=fall, **options), **labels)


def _lead(story, days):
    """With its sign turned so that higher is better."""
    lead = story.engine.history.leads[0]
    estimate = lead.of(story.history.read(WHOLE, Period(story.now - days * DAY, story.now)))
    return (1 if lead.better == "higher" else -1) * estimate.value if estimate else math.nan


def run(scenario, seed):
    """For each rule, the days on which it began to page; and whether scorewatch's first page still stands."""
    segments = ["region"] * (scenario.kind == "segments")
    story = Story(seed, task=scenario.task, default_rules=PAGING_ONLY, segments=segments)
    onset = LEARNING + 28 + seed % 7 if scenario.fall else LEARNING
    daily, weekly = [], []
    for day in range(onset + (84 if scenario.fall else 365)):
        since = day - onset
        _tell_day(
            story,
            scenario,
            day,
            {"": 0.0, "sudden": since >= 0, "slide": _slide(since + 0.5)}[scenario.fall],
        )
        daily.append(_lead(story, 1))
        weekly.append(_lead(story, 7))
        if day == 27:
            reference, floor = _lead(story, 28), np.nanmean(daily) - 3 * np.nanstd(daily, ddof=1)
        story.history.panes.evict(story.engine.needed_from)
    starts = [[(page.started - START) / DAY - onset for page in story.pages]]
    for firing in (np.array(weekly) < reference - 0.1 * abs(reference), np.array(daily) < floor):
        firing[:onset] = False
        starts.append((np.flatnonzero(firing[1:] & ~firing[:-1]) + 2.0 - onset).tolist())
    return starts, bool(story.pages) and story.pages[0].ended is None and len(story.pages) == 1


def click_model(days, seed):
    """Minutes to page a bad deploy of a model with 2,000 rows a minute, a 30-minute horizon and a 15-minute window."""
    settings = {"horizon": "30m", "settle": "30m", "windows": ["15m", "1d"], "reference_days": 7}
    story, step = Story(seed, default_rules=PAGING_ONLY, **settings), 30 * MINUTE
    for _ in range(days * 48 + 2 + seed):
        story.tell(fraud(story.random, 60_000, prevalence=0.03), step)
    deployed, earlier = story.now, len(story.pages)
    for _ in range(8):
        story.tell(fraud(story.random, 60_000, fall=2.0, prevalence=0.03), step, version="v2")
    return (story.pages[earlier].started - deployed) / MINUTE if story.pages[earlier:] else math.inf, earlier


def _row(name, scenario, results):
    cells = []
    for rule in range(len(RULES)):
        if scenario.fall:
            days = [next((day for day in starts[rule] if day > 0), math.inf) for starts, _ in results]
            cells.append(f"{statistics.median(days):.1f} days")
        else:
            pages = sum(len(starts[rule]) for starts, _ in results)
            cells.append(f"{pages / len(results):.3g} a year" + f" ({pages})" * (not rule))
    held = f"{sum(one for _, one in results)} of {len(results)}" if scenario.fall else ""
    return f"| {name} | {len(results)} | {' | '.join(cells)} | {held} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the names of the scenarios to run; default: all")
    parser.add_argument("--share", type=float, default=1.0, help="run this share of each scenario's seeds")
    parser.add_argument("--jobs", type=int, default=None)
    arguments = parser.parse_args()

    def wanted(name):
        return any(part in name for part in arguments.names or [""])

    print(
        f"| Scenario | Runs | {' | '.join(RULES)} | Paged once and still firing after 12 weeks |\n" + "|---" * 6 + "|"
    )
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for name, scenario in SCENARIOS.items():
            if wanted(name):
                seeds = range(math.ceil(scenario.runs * arguments.share))
                print(_row(name, scenario, list(pool.map(run, [scenario] * len(seeds), seeds))), flush=True)
        for days, state in (
            ((7, "with a reference of 7 days"), (3, "on its fourth day")) if wanted("click model") else ()
        ):
            seeds = range(math.ceil(5 * arguments.share))
            minutes, false = zip(*pool.map(click_model, [days] * len(seeds), seeds), strict=True)
            print(
                f"Click model {state}: paged after {min(minutes):.0f} to "
                f"{max(minutes):.0f} minutes; {sum(false)} false."
            )


if __name__ == "__main__":
    main()
