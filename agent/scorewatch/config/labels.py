"""What the text of a label means, in a config and in events alike."""

import re

WHOLE_NUMBER = r"^(-?\d+)\.0+$"
LABEL_ADVICE = "expected 0 or 1, true or false, yes or no. Set `positive_label`, or `map` the values under `fields`"
_TRUTHS = dict.fromkeys(("1", "true", "t", "yes", "y"), 1) | dict.fromkeys(("0", "false", "f", "no", "n"), 0)
# How exports write a gap, or a score that sits where a label should.
_NO_LABEL = re.compile(r"|#?n/?a|nan|null|\\n|<na>|-?\d*+[.,]\d+")


def name_of(text: str) -> str:
    """One spelling for a label or a class."""
    text = text.strip()
    return {"true": "1", "false": "0"}.get(text.lower()) or re.sub(WHOLE_NUMBER, r"\1", text)


def truth_of(text: str, positive_label: str | None = None) -> int | None:
    """1 for the positive class, 0 for the negative one, and None for text that is neither."""
    name = name_of(text).casefold()
    if positive_label is None:
        return _TRUTHS.get(name)
    if name == name_of(positive_label).casefold():
        return 1
    return None if _NO_LABEL.fullmatch(name) else 0
