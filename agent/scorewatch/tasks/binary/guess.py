"""What `init` looks for in a binary model's events."""

from scorewatch.config.labels import truth_of
from scorewatch.sampling.labels import PREDICTION_NAMES, SCORE_NAMES, decision_column
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal


def propose(proposal: Proposal, label: Column | None) -> None:
    proposal.outcomes.give("label", label)
    proposal.hints.append("threshold: 0.5  # the score from which the model acts")
    served = proposal.predictions
    settings = proposal.settings
    positive = "1"
    if label and any(truth_of(name) is None for name in label.counts):
        positive = label.counts.most_common()[-1][0]
        settings["positive_label"] = positive, "the rarer label; check that the score is its probability"
    if label is None:
        proposal.outcomes.fields["label"] = {"constant": 1}
    if label is None or (len(label.present) > 20 and len(label.counts) == 1 and truth_of(min(label.counts)) != 0):
        settings["default_label"] = 0, "only positives are reported, so no outcome means negative"
    score = _binary_score(proposal, positive)
    decision = served.named(
        PREDICTION_NAMES, lambda c: all(truth_of(name) is not None for name in c.counts) and c.scalar
    )
    if label and "positive_label" in settings:
        decision = decision_column(served, label)
    if not served.give("prediction", decision) and not score:
        raise served.missing("the score")


def _binary_score(proposal: Proposal, positive: str) -> bool:
    served = proposal.predictions
    scores = served.free(lambda c: c.probabilities and (c.fractional or c.named("score probability")))
    # Of p_0 and p_1, it is the second.
    score = max(
        scores, key=lambda c: (c.named(SCORE_NAMES) > 0, c.named(positive.lower()), c.named(SCORE_NAMES)), default=None
    )
    if score and score.named(SCORE_NAMES):
        served.give("score", score)
    elif pair := served.best(
        SCORE_NAMES, lambda c: c.distribution and isinstance(c.example, list) and len(c.example) == 2
    ):
        served.fields["score"] = f"{pair.path}[1]"
    elif served.give("score", served.named(f"logit margin {SCORE_NAMES}", lambda c: c.numeric and len(c.counts) > 2)):
        reason = "the scores are not all between 0 and 1; write logit if they are log-odds, else set `threshold`"
        proposal.settings["score_scale"] = "raw", reason
    else:
        return served.give("score", score) is not None
    return True
