"""Failures that are explained to the user instead of shown as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Says what was found, where, and what to do."""


class Unavailable(Exception):
    """An outside system is down. Nothing is lost; the same call is tried again later."""


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """A hint to append to a message about a name that does not exist."""
    known = sorted(filter(None, choices))
    if close := get_close_matches(str(word), known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(known[:20])}{' ...' if len(known) > 20 else ''}." if known else ""
