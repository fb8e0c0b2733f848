"""A query as a source, on PostgreSQL."""

import json
import sqlite3
import time
import uuid
from contextlib import ExitStack, closing

import pytest

from scorewatch.config.stream import StreamConfig
from scorewatch.sources.sql import database, query
from scorewatch.sources.sql.query import QuerySource
from scorewatch.time import HOUR, wall_clock
from tests.servers import wait_until
from tests.sources.test_kafka import Reading


@pytest.fixture
def table(postgres):
    name = f"t{uuid.uuid4().hex}"
    columns = "id int, n bigserial, at timestamptz default clock_timestamp(), day date default current_date"
    postgres.execute(f"create table {name} ({columns})")
    return name


@pytest.fixture
def read(postgres, monkeypatch):
    with ExitStack() as opened:

        def open_query(text, cursor, cursors=None, url=postgres.url, **keys):
            monkeypatch.setenv("LABELS_DB", url)
            settings = {"url": {"env": "LABELS_DB"}, "query": text, "cursor": cursor, "every": "0.05s"} | keys
            return Reading(opened.enter_context(closing(QuerySource(StreamConfig(sql=settings), cursors or {}))))

        yield open_query


def ids(reading):
    return [json.loads(line)["id"] for line in reading.all]


def for_a_while(reading):
    """Several more polls of the database."""
    time.sleep(0.3)
    return reading.until(0)


@pytest.mark.parametrize("cursor", ["n", "at", "day"])
def test_a_row_that_commits_late_or_shares_a_value_comes_once(postgres, table, read, cursor):
    reading = read(f"select * from {table};", cursor)
    with postgres.connect(autocommit=False) as slow:
        slow.execute(f"insert into {table} values (1)")
        postgres.execute(f"insert into {table} values (2), (3)")
        reading.until(2)
        postgres.execute(f"insert into {table} select 4, n, at, day from {table} where id = 3")
        reading.until(3)
    assert sorted(ids(for_a_while(reading.until(4)))) == [1, 2, 3, 4]


def test_a_large_overlap_is_read_rarely_and_still_gives_its_late_row(postgres, table, read, monkeypatch):
    monkeypatch.setattr(query, "_CHEAP_OVERLAP_ROWS", 5)
    with postgres.connect(autocommit=False) as slow:
        slow.execute(f"insert into {table} values (0)")
        postgres.execute(f"insert into {table} select generate_series(1, 10)")
        reading = read(f"select * from {table}", "n").until(10)
    postgres.execute(f"insert into {table} values (11)")
    assert ids(for_a_while(reading.until(11))) == [*range(1, 12)]
    monkeypatch.setattr(query, "wall_clock", lambda: wall_clock() + HOUR)
    assert ids(reading.until(12)) == [*range(1, 12), 0]


@pytest.mark.parametrize("cursor", ["n", "at"])
def test_a_restart_reads_only_from_the_saved_floor(postgres, table, read, cursor):
    postgres.execute(
        f"insert into {table} (id, at) select n, now() - interval '1 day' / n from generate_series(1, 9) n"
    )
    first = read(f"select * from {table}", cursor, commit_delay="0.1s").until(9)
    wait_until(lambda: any(each["floor"] for each in first.poll().cursors.values()))
    postgres.execute(f"insert into {table} values (10)")
    assert ids(read(f"select * from {table}", cursor, json.loads(json.dumps(first.cursors))).until(2)) == [9, 10]


def test_every_cursor_within_a_result_misses_nothing_after_it(postgres, table, read, monkeypatch):
    monkeypatch.setattr(database, "_ROWS_AT_A_TIME", 4)
    rows = "select n, date '2026-03-02' + n / 3 from generate_series(0, 11) n"
    postgres.execute(f"insert into {table} (id, at) {rows}")
    whole = read(f"select * from {table}", "at").until(12)
    for number, chunk in enumerate(whole.chunks):
        resumed = read(f"select * from {table}", "at", {chunk.partition: chunk.cursor(2)}).until(1)
        assert set(ids(whole)[4 * number + 2 :]) <= set(ids(resumed))


def test_a_value_in_the_future_or_none_hides_no_row(postgres, table, read):
    postgres.execute(f"insert into {table} (id, at) values (1, now()), (2, now() + interval '9 hours')")
    reading = for_a_while(read(f"select * from {table}", "at", commit_delay="0.05s").until(2))
    postgres.execute(f"insert into {table} (id, at) values (3, now()), (4, null)")
    assert sorted(ids(for_a_while(reading.until(4)))) == [1, 2, 3, 4]


def test_the_query_and_the_cursor_stay_text(postgres, table, read):
    hostile = "'); drop table x; --"
    text = f"select id, $${hostile}$$ || n::text as \"Key\", '100% :x' as note, 1.50 as p from {table} -- the end"
    postgres.execute(f"insert into {table} values (1)")
    reading = read(text, "Key", commit_delay="0s").until(1)
    wait_until(lambda: any(each["floor"] for each in reading.poll().cursors.values()))
    postgres.execute(f"insert into {table} values (2)")
    assert json.loads(reading.until(2).all[1]) == {"id": 2, "Key": f"{hostile}2", "note": "100% :x", "p": 1.5}


@pytest.mark.parametrize(
    ("text", "cursor", "change", "cause"),
    [
        ("select 1 as n", "n", ("scorewatch:", "scorewatch:wrong"), "password authentication failed"),
        ("select 1 as n", "n", ("scorewatch:", "scorewatch:a@"), "written %40"),
        ("select 1 as n", "n", ("://", ""), "no database URL"),
        ("select 1 as n", "n", ("postgresql", "nosuch"), "no driver for nosuch"),
        ("select * from nowhere", "n", ("", ""), 'relation "nowhere" does not exist'),
        ("select 1 as n", "m", ("", ""), "source.m does not exist"),
        ("select gen_random_uuid() as n", "n", ("", ""), "its `cursor` holds a UUID"),
        ("select nextval('{table}_n_seq') as n", "n", ("", ""), "read-only transaction"),
    ],
)
def test_trouble_is_named_without_the_secret(postgres, table, read, text, cursor, change, cause):
    reading = read(text.format(table=table), cursor, url=postgres.url.replace(*change))
    assert cause in wait_until(lambda: reading.poll().blocked)
    assert postgres.password not in reading.blocked


def test_another_database_works_by_its_url(read, tmp_path):
    with closing(sqlite3.connect(tmp_path / "labels.db", isolation_level=None)) as other:
        other.execute("create table labels as select 1 as id, '2026-03-02 10:00:00' as at")
        reading = read("select * from labels", "at", url=f"sqlite:///{tmp_path}/labels.db", commit_delay="0s")
        for_a_while(reading.until(1))
        other.execute("insert into labels values (2, '2026-03-02 10:00:00')")
        assert ids(reading.until(2)) == [1, 2]
