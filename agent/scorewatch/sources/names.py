"""What a file's name says: its format, its compression, its partition's columns, and whose rotation it is."""

import os
import re
from urllib.parse import unquote

from scorewatch.config.stream import Format
from scorewatch.errors import UserError

COMPRESSIONS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".deflate": "deflate",
    ".bz2": "bz2",
    ".xz": "xz",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".lz4": "lz4",
    ".br": "brotli",
}
_FORMATS: dict[str, Format] = {"csv": "csv", "tsv": "csv", "parquet": "parquet", "pq": "parquet"}
_FORMAT = re.compile(rf"\.({'|'.join(_FORMATS)})(?![a-z])")
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".zip", ".7z", ".tar", ".tgz", ".avro", ".orc", ".feather", ".arrow", ".pkl"}
_NUMBER_OR_DATE = r"[._-]\d[\d._:T-]*"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def compression_of(path: str) -> str | None:
    return COMPRESSIONS.get(os.path.splitext(path)[1].lower())


def uncompressed(path: str) -> str:
    return os.path.splitext(path)[0] if compression_of(path) else path


def format_of(path: str) -> Format | None:
    """None for a name that does not say."""
    name = uncompressed(os.path.basename(path).lower())
    suffix = os.path.splitext(name)[1]
    if suffix in _OTHER_FORMATS:
        raise UserError(f"{path} is a {suffix} file. Save it as CSV, JSON Lines or Parquet.")
    found = _FORMAT.findall(name)
    return _FORMATS[found[-1]] if found else None


def folder_columns(path: str) -> dict[str, str | None]:
    """
    >>> folder_columns("/out/version=v2/city=S%C3%A3o Paulo/a=b.csv")
    {'version': 'v2', 'city': 'São Paulo'}
    """
    folders = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(key): None if value == _HIVE_NULL else unquote(value) for key, mark, value in folders if key and mark
    }


def is_rotation(path: str, log: str) -> bool:
    """Whether it is named as rotation names that log: `a.log.1`, `a.log-20260302.gz` or `a.2026-03-02.log`."""
    stem, suffix = map(re.escape, os.path.splitext(uncompressed(log)))
    return bool(re.fullmatch(f"{stem}({suffix}{_NUMBER_OR_DATE}|{_NUMBER_OR_DATE}{suffix})", uncompressed(path)))
