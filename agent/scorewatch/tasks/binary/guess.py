"""What `init` looks for in a binary model's events."""

import numpy as np

from scorewatch.config.labels import truth_of
from scorewatch.sampling.evidence import class_of, of_scores
from scorewatch.sampling.labels import PREDICTION_NAMES, SCORE_NAMES, Name, decision_column, output_name
from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles
from scorewatch.tasks.binary.signs import is_confidence


def propose(proposal: Proposal, label: Column | None) -> None:
    proposal.outcomes.give("label", label)
    served = proposal.predictions
    if label is None:
        proposal.outcomes.fields["label"] = {"constant": 1}
    if label is None or (len(label.present) > 20 and len(label.counts) == 1 and truth_of(min(label.counts)) != 0):
        proposal.settings["default_label"] = 0, "only positives are reported, so no outcome means negative"
    scores = _scores(served)
    in_words = label is not None and any(truth_of(name) is None for name in label.classes)
    positive = _positive(proposal, label, scores) if label and in_words else None
    score = _of_positives(scores, label, positive)
    decision = _decision(served, label, positive)
    if not score and not decision:
        raise served.missing("the score")
    if score:
        _give_score(proposal, score, decision, positive)
    if "threshold" not in proposal.settings:
        proposal.hints.append("threshold: 0.5  # the score from which the model acts")


def _scores(served: Roles) -> list[Column]:
    """The output, or else a column that is named as a score. Of a pair of probabilities, both."""
    output = served.output
    if output is None or not (output.distribution or output.fractional or len(output.counts) > 2):
        output = served.best(SCORE_NAMES, lambda c: output_name(c) is Name.ALL and (c.fractional or c.distribution))
    if output is None:
        return []
    if output.distribution:
        served.take_all_of(output)
        return [output.part(key) for key in (output.example if isinstance(output.example, dict) else (0, 1))]
    complements = served.free(lambda c: c.probabilities and np.allclose(c.floats + output.floats, 1, atol=0.01))
    return sorted({output, *complements[:1]}, key=served.columns.index) if output.numeric else []


def _positive(proposal: Proposal, label: Column, scores: list[Column]) -> str:
    rarest = min(reversed(label.classes), key=label.counts.__getitem__)
    positive = "1" if "1" in label.classes else rarest
    reason = "a guess; check that the score is its probability"
    if len(scores) == 1 and (named := class_of(scores[0], label)):
        positive = named
        reason = "the class that the score is named for"
    elif len(scores) == 1 and (found := of_scores(scores[0].paired_numbers, label.paired_truths(positive))).clear:
        positive = positive if found.strength > 0 else next(name for name in label.classes if name != positive)
        reason = "the label whose rows score higher"
    proposal.settings["positive_label"] = positive, reason
    return positive


def _of_positives(scores: list[Column], label: Column | None, positive: str | None) -> Column | None:
    """Of two probabilities, the one that goes with the positive label, or is named for it, or else the second."""
    if len(scores) < 2 or label is None:
        return scores[-1] if scores else None
    name = positive or next((name for name in label.classes if truth_of(name)), "1")

    def fit(score: Column) -> tuple[bool, bool]:
        found = of_scores(score.paired_numbers, label.paired_truths(name))
        return class_of(score, label) == name, found.clear and found.strength > 0

    return max(reversed(scores), key=fit)


def _decision(served: Roles, label: Column | None, positive: str | None) -> Column | None:
    if label and (decision := decision_column(served, label)):
        return served.give("prediction", decision)
    truths = served.named(PREDICTION_NAMES, lambda c: c.scalar and all(truth_of(name) is not None for name in c.counts))
    served.give("prediction", truths)
    if truths and positive and truth_of(positive) is None:
        words = {name: positive if truth_of(name) else "other" for name in sorted(truths.counts)}
        served.fields["prediction"] = {"path": truths.path, "map": words}
    return truths


def _give_score(proposal: Proposal, score: Column, decision: Column | None, positive: str | None) -> None:
    served = proposal.predictions
    served.give("score", score)
    if not score.probabilities:
        reason = "the scores are not all between 0 and 1; write logit if they are log-odds, else set `threshold`"
        proposal.settings["score_scale"] = "logit" if score.named("logit logits") else "raw", reason
        if np.nanmin(score.floats) < 0 < np.nanmax(score.floats):
            proposal.settings["threshold"] = 0, "the score from which the model acts; a guess"
    elif decision:
        spelling = positive if positive in decision.counts else None
        decisions = np.array([truth_of(name, spelling) for name in decision.names])
        supporting, refuted = is_confidence(score.floats, decisions)
        if supporting and not refuted:
            served.fields["score"] = {"path": score.path, "confidence": True}
            served.doubts.append(
                f"`{score.path}` is never below 0.5, so it is taken for the confidence in the predicted class"
            )
