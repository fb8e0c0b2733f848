"""The JSON of the status API, and reviews that are asked for by URL."""

from typing import Any

from scorewatch.errors import UserError
from scorewatch.outputs.pages import Choice
from scorewatch.outputs.summary import estimates_json, incident_json, review_json, scope_json
from scorewatch.review.document import Review
from scorewatch.review.review import period_between, review
from scorewatch.snapshot import Snapshot
from scorewatch.state.reader import StoredMonitor
from scorewatch.time import duration_text, whole_days
from scorewatch.windows.panes import Scope


def status_json(snapshot: Snapshot) -> dict[str, Any]:
    health = snapshot.health
    review = snapshot.review
    return {
        "failure": health.failure,
        "caught_up": health.caught_up,
        "problems": health.problems,
        "events": snapshot.events,
        "verdict": review and review.verdict,
        "review": review and review_json(review),
        "rules": snapshot.rules,
        "alerts": [incident_json(incident) for incident in snapshot.firing],
        "windows": [
            {
                **scope_json(result.scope),
                "window": duration_text(result.window),
                "view": result.view,
                "metrics": estimates_json(result.metrics),
                **result.early,
            }
            for result in snapshot.results
        ],
    }


def chosen_review(name: str, stored: StoredMonitor, choice: Choice) -> Review:
    """Raises `UserError` for a choice that makes no sense."""
    state = stored.state.history
    segment, _, value = choice.segment.partition("=")
    if choice.version and choice.version not in state.versions.entries:
        raise UserError(f"This monitor has seen no version `{choice.version}`.")
    if segment and value not in (state.segments[segment].entries if segment in state.segments else ()):
        raise UserError(f"This monitor has no segment value `{choice.segment}`.")
    scope = Scope(choice.version or None, *((segment, value) if segment else ()))
    period = period_between(state, *whole_days(choice.first or None, choice.last or None))
    return review(name, stored.engine, stored.state.rejected, period, scope)
