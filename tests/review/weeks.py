"""Short stories that end in a review."""

from scorewatch.review.review import review
from scorewatch.windows.panes import WHOLE
from tests.review.consistency import contradictions
from tests.stories import MODELS, Story

QUICK = {"windows": ["2d", "7d"], "reference_days": 14, "default_rules": {"OutputBroken": False}}


def reviewed(story, period=None, scope=WHOLE, rejected=None):
    found = review("model", story.engine, rejected or {}, period, scope)
    assert contradictions(found, story.config) == [], found.reason
    return found


def _healthy(story):
    story.tell(MODELS[story.config.task.name](story.random))


def told(seed, last_week, before=_healthy, **settings):
    """The review after 17 days of one kind and 7 of another."""
    story = Story(seed, **QUICK | settings)
    for tell in [before] * 17 + [last_week] * 7:
        tell(story)
    return reviewed(story)


def section(found, title):
    return next(each for each in found.sections if each.title == title)


def findings(found, title):
    return " ".join(section(found, title).findings)
