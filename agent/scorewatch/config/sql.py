"""A query that is polled for the rows that are new since the last time."""

from typing import Annotated

from pydantic import AfterValidator, Field

from scorewatch.config.values import Duration, Secret, Section
from scorewatch.time import HOUR, MINUTE


def _one_query(text: str) -> str:
    """It becomes a subquery, where a closing semicolon is a mistake."""
    query = text.strip().removesuffix(";").rstrip()
    if not query:
        raise ValueError("write a query, such as `select * from labels`")
    return query


class SqlSource(Section):
    """`cursor` names a column of the query that rises with each new or changed row."""

    belongs = "under `sql`"

    url: Secret
    query: Annotated[str, AfterValidator(_one_query)]
    cursor: str = Field(min_length=1)
    every: Duration = Field(MINUTE, gt=0)
    commit_delay: Duration = HOUR  # how long after its cursor value is set a row may take to become visible
