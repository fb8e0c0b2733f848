"""What the text of a label or a category means, in a config and in events alike."""

import re
import unicodedata
from decimal import Decimal

WHOLE_NUMBER = r"^(-?\d+)\.0+$"
# As programs write numbers other than in plain digits: 1.0E7, 1e+05, 0E-10, +1. But 12e3 may be hexadecimal.
WRITTEN_NUMBER = r"[-+]?[0-9](?:\.[0-9]+[eE][-+]?|[eE][-+])[0-9]{1,2}|(?:\+(?:0|[1-9][0-9]{0,17})|-0)(?:\.0+)?"
LABEL_ADVICE = "expected 0 or 1, true or false, yes or no. Set `positive_label`, or `map` the values under `fields`"
_ROUNDED_BY_A_SPREADSHEET = r"[0-9](\.[0-9]{1,5})?E\+(1[1-9]|[2-9][0-9])"
_LARGEST_WHOLE_FLOAT = 2**53
_TRUTHS = dict.fromkeys(("1", "true", "t", "yes", "y"), 1) | dict.fromkeys(("0", "false", "f", "no", "n"), 0)
# How exports write a gap, or a score that sits where a label should.
_NO_LABEL = re.compile(r"|#?n/?a|nan|nat|null|\(null\)|nil|undefined|\\n|<na>|<nil>|[?.]|-?\d*+[.,]\d+")
_SPACES = re.compile("[ \u00a0\u202f]+")
_NO_CATEGORY = {"nan", "NaN", "null", "NULL", "\\N", "<NA>"}  # but NA and None are some things' names


def whole_number(text: str) -> str:
    """A whole number in plain digits, unless some may have been lost. Any other text as it is.

    >>> [whole_number(text) for text in ("42.0", "0E-10", "1.0E7", "+1", "1.5E0", "1.23457E+15", "042")]
    ['42', '0', '10000000', '1', '1.5E0', '1.23457E+15', '042']
    """
    if not text[-1:].isdigit():
        return text
    if re.fullmatch(WRITTEN_NUMBER, text) and not re.fullmatch(_ROUNDED_BY_A_SPREADSHEET, text):
        number = Decimal(text)
        if number == int(number) and (abs(number) < _LARGEST_WHOLE_FLOAT or "e" not in text.lower()):
            return str(int(number))
    return re.sub(WHOLE_NUMBER, r"\1", text)


def name_of(text: str) -> str:
    """One spelling for a label or a class."""
    text = unicodedata.normalize("NFC", text.strip("\0").strip())
    return {"true": "1", "false": "0"}.get(text.lower()) or whole_number(text)


def category_of(text: str) -> str:
    """One spelling for a segment's value, whichever format it came in. Empty for a gap."""
    text = _SPACES.sub(" ", unicodedata.normalize("NFC", text.strip("\0").strip()))
    if text in _NO_CATEGORY:
        return ""
    if text.lower() in ("true", "false"):
        return text.lower()
    return text if text.startswith("+") else whole_number(text)  # +44 is a country


def is_gap(text: str) -> bool:
    """Python prints None, whereas `none` is more often the name of a class."""
    return text.strip() == "None" or bool(_NO_LABEL.fullmatch(name_of(text).casefold()))


def truth_of(text: str, positive_label: str | None = None) -> int | None:
    """1 for the positive class, 0 for the negative one, and None for text that is neither."""
    name = re.sub(r"^([01]),0+$", r"\1", name_of(text).casefold())
    if positive_label is None:
        return _TRUTHS.get(name)
    positive = name_of(positive_label).casefold()
    if name == positive or (positive in ("1", "yes") and _TRUTHS.get(name) == 1):
        return 1
    return None if is_gap(text) else 0
