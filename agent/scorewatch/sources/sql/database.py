"""Runs a source's query through SQLAlchemy, and says what went wrong without the secret."""

from collections.abc import Generator
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from scorewatch.config.sql import SqlSource
from scorewatch.errors import UserError

_ROWS_AT_A_TIME = 20_000
_CONNECT_SECONDS = 10
_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


class Rows(NamedTuple):
    lines: list[bytes]  # each row as a JSON object
    cursors: list[Any]


def _statement(settings: SqlSource, bound: Any, inclusive: bool) -> sa.Select[Any]:
    """The user's query stays as it is, inside one that picks and orders its rows. Their colons are no parameters."""
    text = sa.text(settings.query.replace(":", r"\:") + "\n")  # the newline ends a closing comment
    source = text.columns(sa.column(settings.cursor)).subquery("source")
    cursor = source.c[settings.cursor]
    statement = sa.select(sa.text("*")).select_from(source).order_by(cursor)
    if bound is None:
        return statement
    return statement.where(sa.or_(cursor >= bound, cursor.is_(None)) if inclusive else cursor > bound)


def _url(settings: SqlSource) -> sa.URL:
    try:
        url = sa.make_url(settings.url.read().strip())
    except (sa.exc.ArgumentError, ValueError):
        raise UserError("its `url` is no database URL, such as postgresql://user:password@host/name") from None
    if "@" in (url.host or ""):  # the driver's error would show the rest of the password as the host
        raise UserError("the password in its `url` has an @, which is written %40 there")
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "postgresql" and url.drivername.endswith("psycopg"):
        url = url.set(query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})
    return url


def rows(settings: SqlSource, bound: Any, inclusive: bool) -> Generator[Rows, None, None]:
    """The rows beyond a cursor value, in its order. With `inclusive`, also those at it and those without one.

    Each call connects anew, and never commits. It raises `UserError` with a cause that may be shown.
    """
    url = _url(settings)
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        with engine.connect() as connection:
            connection.execution_options(postgresql_readonly=True, stream_results=True)
            result = connection.execute(_statement(settings, bound, inclusive))
            names = list(result.keys())
            place = [name.lower() for name in names].index(settings.cursor.lower())
            for part in result.partitions(_ROWS_AT_A_TIME):
                lines = [_encode(dict(zip(names, row, strict=True))) for row in part]
                yield Rows(lines, [row[place] for row in part])
    except (ImportError, sa.exc.NoSuchModuleError):
        raise UserError(f"no driver for {url.drivername} is installed") from None
    except sa.exc.DataError as error:  # its text quotes a value
        raise UserError(f"a value does not fit the query ({type(error.orig).__name__})") from None
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        secrets = [url.password, *(value for key, value in url.query.items() if "pass" in key or "token" in key)]
        for secret in filter(None, secrets):
            cause = cause.replace(str(secret), "***")
        raise UserError(cause[:300].rstrip(". ")) from None
