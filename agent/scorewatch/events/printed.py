"""Flat lists and maps as programs print them: numpy, Python, R, Spark, Trino and PostgreSQL."""

import re
from typing import Any

_QUOTED = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_LISTS = r"(?:np\.)?array|tensor|list|c|List|Seq|Vector|DenseVector|WrappedArray|ArraySeq|ArrayBuffer"
_CALL = re.compile(rf"(?:{_LISTS}|(Map))?\((.*)\)", re.DOTALL)
_SETTING = re.compile(r",\s*+(?:dtype|device|grad_fn|requires_grad)=[^,)]*+")
_SCALAR = re.compile(rf"(?:np\.\w++|Decimal|tensor)\(({_QUOTED}|[^()]*+)\)")
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|nan"
_WORD = re.compile(f"{_QUOTED}|{_NUMBER}")
_WORDS = re.compile(rf"(?:(?:{_QUOTED}|{_NUMBER})(?:\s++|$))*+")  # as numpy prints them, without commas
_ENTRY = re.compile(rf"((?:{_QUOTED}|[^,\[\]{{}}])*+)(?:,|$)")
_PAIR = re.compile(rf"(?:({_QUOTED})\s*+(?::|=>|=|->)|([^'\"]+?)(?:: |=>|=| -> ))(.*)", re.DOTALL)
_MAX_WRAPPINGS = 3


def may_be_printed(text: str) -> bool:
    return text.startswith(("[", "{")) or (text.endswith(")") and bool(_CALL.fullmatch(text))) or '"=>' in text


def parse_printed(text: str) -> list[Any] | dict[str, Any] | None:
    """Its values are text. None for what is nested, or was shortened with an ellipsis.

    >>> [parse_printed(text) for text in ("[0.7 0.3]", "array(['a', 'b'], dtype='<U1')", "{a,b}", "{a=0.7, b=0.3}")]
    [['0.7', '0.3'], ['a', 'b'], ['a', 'b'], {'a': '0.7', 'b': '0.3'}]
    """
    inner, may_be_map = _inside(_SCALAR.sub(r"\1", _SETTING.sub("", text)))
    if inner is None:
        return None
    entries = _WORD.findall(inner) if _WORDS.fullmatch(inner) else _entries(inner)
    if entries is None or any(entry == "..." or " ... " in entry for entry in entries):
        return None
    pairs = [pair for entry in entries if may_be_map and (pair := _PAIR.fullmatch(entry))]
    if pairs and len(pairs) == len(entries):
        return {_unquoted(pair[1] or pair[2]): _value(pair[3]) for pair in pairs}
    return list(map(_value, entries))


def _inside(text: str) -> tuple[str | None, bool]:
    """What the brackets hold, and whether they are a kind that maps have."""
    if text.startswith('"'):  # PostgreSQL's hstore has none
        return text, True
    may_be_map = False
    inner = None
    for _ in range(_MAX_WRAPPINGS):
        if call := _CALL.fullmatch(text):
            may_be_map = bool(call[1])
            text = call[2].strip()
        elif text[:1] + text[-1:] in ("[]", "{}"):
            may_be_map = text[0] == "{"
            text = text[1:-1].strip()
        else:
            break
        inner = text
    return inner, may_be_map


def _entries(text: str) -> list[str] | None:
    entries = []
    start = 0
    while start < len(text):
        found = _ENTRY.match(text, start)
        if not found:
            return None
        entries.append(found[1].strip())
        start = found.end()
    return entries


def _unquoted(text: str) -> str:
    text = text.strip()
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text


def _value(text: str) -> str | None:
    return None if text.strip() in ("None", "null", "NULL") else _unquoted(text)
