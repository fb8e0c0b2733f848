"""Metrics of rankers. Relevant means a grade of 1 or more, and a query with nothing relevant scores 0."""

from scorewatch.stats.metric import SHARE, Metric

_SHUFFLED = "That of the same items shuffled."
_CLICKS = "Clicks favour top positions, so they flatter whatever order was served."


def _at_k(stem: str, title: str, meaning: str, misleads: str) -> Metric:
    return Metric(
        name=f"{stem}_at_k",
        title=title,
        better="higher",
        range=SHARE,
        meaning=meaning,
        formula=lambda r, k: r.score(f"{stem} {k}"),
        baseline=_SHUFFLED,
        misleads=misleads,
        per="k",
    )


METRICS = [
    _at_k("ndcg", "NDCG", "Discounted gain of the first K items over that of the ideal order of all judged.", _CLICKS),
    _at_k("precision", "Precision", "Relevant items among the first K, over K.", "Capped when few are relevant."),
    _at_k(
        "recall",
        "Recall",
        "Share of all relevant items, served or not, that are among the first K.",
        "Clicks only reveal items that were served.",
    ),
    _at_k("hit_rate", "Hit rate", "Share of queries with a relevant item among the first K.", "Blind to its place."),
    Metric(
        name="mrr",
        title="MRR",
        better="higher",
        range=SHARE,
        meaning="Mean of 1 / place of the first relevant item.",
        formula=lambda r: r.score("mrr"),
        baseline=_SHUFFLED,
        misleads=_CLICKS,
    ),
    Metric(
        name="map",
        title="MAP",
        better="higher",
        range=SHARE,
        meaning="Mean average precision over the whole list, counting relevant items that were not served.",
        formula=lambda r: r.score("map"),
        baseline=_SHUFFLED,
        misleads="Ignores grades, and rewards places that nobody scrolls to.",
    ),
    Metric(
        name="nothing_relevant_rate",
        title="Nothing relevant",
        better="lower",
        range=SHARE,
        meaning="Share of queries with no relevant item at all.",
        formula=lambda r: r.score("nothing relevant"),
        baseline="None: it describes the queries as much as the ranker.",
        misleads="Without `default_label: 0`, queries that nobody clicked are not counted.",
    ),
]
