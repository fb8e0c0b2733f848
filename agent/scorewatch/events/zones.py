"""The names of time zones that producers write after a time."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

# Those that mean one thing the world over. CST, IST and BST do not.
_HOURS = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3}
_HOURS |= {"SAST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10}
NAME = r"[A-Za-z]++(?:/[\w+-]++)++|[A-Z]{1,5}\b"
ENDS_IN_A_NAME = re.compile(rf"\d\s*+\[?({NAME})\]?$")


def zone_named(name: str, local: datetime, usual: tzinfo) -> tzinfo:
    """An abbreviation is first taken to be the `usual` zone's. Raises `ValueError` for one that could mean several."""
    for fold in 0, 1:  # an hour that comes twice has two names
        there = local.replace(tzinfo=usual, fold=fold)
        if there.tzname() == name:
            return timezone(there.utcoffset() or timedelta())
    if name in _HOURS:
        return timezone(timedelta(hours=_HOURS[name]))
    if "/" not in name:
        raise ValueError(name)
    try:
        return ZoneInfo(name)
    except (KeyError, OSError):
        raise ValueError(name) from None
