"""Metrics of rankers. Relevant means a grade of 1 or more, and a query with nothing relevant scores 0."""

from agent.metrics.metric import SHARE, Metric

_SHUFFLED = "That of the same items shuffled."
_CLICKS = "Clicks favour top positions, so they flatter whatever order was served."


def _at_k(stem: str, title: str, meaning: str, misleads: str) -> Metric:
    return Metric(
        f"{stem}_at_k",
        title,
        "higher",
        SHARE,
        meaning,
        lambda r, k: r.score(f"{stem} {k}"),
        _SHUFFLED,
        misleads,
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
        "mrr",
        "MRR",
        "higher",
        SHARE,
        "Mean of 1 / place of the first relevant item.",
        lambda r: r.score("mrr"),
        _SHUFFLED,
        _CLICKS,
    ),
    Metric(
        "map",
        "MAP",
        "higher",
        SHARE,
        "Mean average precision over the whole list, counting relevant items that were not served.",
        lambda r: r.score("map"),
        _SHUFFLED,
        "Ignores grades, and rewards places that nobody scrolls to.",
    ),
    Metric(
        "nothing_relevant_rate",
        "Nothing relevant",
        "lower",
        SHARE,
        "Share of queries with no relevant item at all.",
        lambda r: r.score("nothing relevant"),
        "None: it describes the queries as much as the ranker.",
        "Without `default_label: 0`, queries that nobody clicked are not counted.",
    ),
]
