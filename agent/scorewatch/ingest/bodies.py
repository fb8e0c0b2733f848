"""A request's body as lines of JSON, whichever way it was written."""

import gzip
import io
import json
import zlib

import msgspec

MAX_BODY_BYTES = 10_000_000
MAX_EXPANDED_BYTES = 20_000_000
MAX_RECORDS = 100_000
_GZIP_MAGIC = b"\x1f\x8b"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_NEWLINES_AS_SPACES = bytes.maketrans(b"\r\n", b"  ")  # JSON has them only between its tokens
_NOT_JSON = (msgspec.DecodeError, ValueError, RecursionError)


class Refusal(Exception):
    """Why nothing of a request is stored, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def expanded(body: bytes, encoding: str) -> bytes:
    if encoding.lower() not in ("", "identity", "gzip"):
        raise Refusal(415, "The only Content-Encoding that is read is gzip.")
    if encoding.lower() != "gzip" and not body.startswith(_GZIP_MAGIC):
        return body
    try:
        text = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_EXPANDED_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Refusal(400, "The body is not whole gzip data.") from None
    if len(text) > MAX_EXPANDED_BYTES:
        raise Refusal(413, f"The body expands to over {MAX_EXPANDED_BYTES:,} bytes. Send it in parts.")
    return text


def lines_of(text: bytes) -> bytes:
    """A line for each record, or nothing. What is no single object or array is taken to be JSON Lines."""
    text = text.removeprefix(_BYTE_ORDER_MARK).rstrip()
    if not text:
        return b""
    records = _records_of_document(text)
    if (text.count(b"\n") + 1 if records is None else len(records)) > MAX_RECORDS:
        raise Refusal(413, f"The body has over {MAX_RECORDS:,} records. Send it in parts.")
    if records is None:
        return text + b"\n"
    return b"".join([bytes(record).translate(_NEWLINES_AS_SPACES) + b"\n" for record in records])


def _records_of_document(text: bytes) -> list[msgspec.Raw] | list[bytes] | None:
    try:
        if text.lstrip().startswith(b"["):
            return msgspec.json.decode(text, type=list[msgspec.Raw])
        return [msgspec.json.decode(text, type=msgspec.Raw)]
    except _NOT_JSON:
        if b"NaN" not in text and b"Infinity" not in text:
            return None
    try:  # Python writes these words, and only its own slower parser reads them
        document = json.loads(text)
        return [json.dumps(record).encode() for record in (document if isinstance(document, list) else [document])]
    except _NOT_JSON:
        return None
