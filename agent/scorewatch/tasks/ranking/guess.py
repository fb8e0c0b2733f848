"""What `init` looks for in a ranker's events."""

import re

from scorewatch.sampling.profile import Column
from scorewatch.sampling.roles import Proposal, Roles


def items_column(served: Roles, by_name: bool) -> Column | None:
    find = served.named if by_name else served.best
    return find("items results ranking recommendations", lambda c: isinstance(c.example, list) and not c.distribution)


def propose(proposal: Proposal) -> None:
    served = proposal.predictions
    outcomes = proposal.outcomes
    items = served.require("items", items_column(served, by_name=False), "the list of items")
    first = next((each[0] for each in items.present if isinstance(each, list) and each), None)
    if isinstance(first, dict) and (key := next((key for key in first if re.search(r"id$|item|sku", key, re.I)), None)):
        served.fields["items"] = {"expr": f'{items.path}[*]."{key}"'}
    outcomes.output = outcomes.told.get("label")
    judgements = outcomes.named("relevance grades judgements relevant clicks clicked", lambda c: not c.scalar)
    if not outcomes.give("relevance", judgements or outcomes.best("", lambda c: isinstance(c.example, list))):
        outcomes.require("item", outcomes.best("item doc product clicked", lambda c: c.scalar), "the clicked item")
        outcomes.give("grade", outcomes.named("grade rating", lambda c: c.numeric))
        reason = "outcomes are single clicks, so a query without any counts as nothing relevant"
        proposal.settings["default_label"] = 0, reason
