"""Flink SQL on the binary job: a streaming interval join and counts by region, in one local JVM with heap state.

FLINK_PYTHON benchmarks/peers/flink_sql.py FOLDER
FLINK_PYTHON benchmarks/peers/flink_sql.py ADDRESS PREDICTIONS_TOPIC OUTCOMES_TOPIC
"""

import json
import os
import signal
import sys
from pathlib import Path

from pyflink.common import Configuration
from pyflink.java_gateway import get_gateway
from pyflink.table import EnvironmentSettings, TableEnvironment

SETTINGS = {
    "execution.runtime-mode": "streaming",
    "parallelism.default": "1",
    "pipeline.object-reuse": "true",
    "restart-strategy.type": "none",
    # Without mini-batches each joined row would send an updated count to Python.
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "1 h",
    "table.exec.mini-batch.size": "100000",
    "jobmanager.bind-host": "127.0.0.1",
    "jobmanager.rpc.address": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
    "taskmanager.host": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
    "rest.address": "127.0.0.1",
}
COLUMNS = {"predictions": "score DOUBLE, region STRING", "outcomes": "label INT"}
ANSWERS = ("joined", "true_positives", "false_positives", "false_negatives")
QUERY = """
    SELECT region,
           COUNT(*) AS joined,
           COUNT(*) FILTER (WHERE score >= 0.5 AND label = 1) AS true_positives,
           COUNT(*) FILTER (WHERE score >= 0.5 AND label = 0) AS false_positives,
           COUNT(*) FILTER (WHERE score < 0.5 AND label = 1) AS false_negatives
    FROM predictions p JOIN outcomes o ON p.id = o.id AND o.ts BETWEEN p.ts AND p.ts + INTERVAL '48' HOUR
    GROUP BY region
"""


def file_source(folder, table):
    return {"connector": "filesystem", "path": Path(folder, f"{table}.jsonl").resolve().as_uri()}


def kafka_source(address, topic):
    return {
        "connector": "kafka",
        "topic": topic,
        "properties.bootstrap.servers": address,
        "scan.startup.mode": "earliest-offset",
        "scan.bounded.mode": "latest-offset",
    }


def join(sources, jars):
    # Otherwise PyFlink starts a server for Python functions, which the query has none of, on every interface.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112 (PyFlink's spelling)
    configuration = Configuration()
    for key, value in SETTINGS.items():
        configuration.set_string(key, value)
    flink = TableEnvironment.create(EnvironmentSettings.new_instance().with_configuration(configuration).build())
    for jar in jars:
        flink.execute_sql(f"ADD JAR '{jar}'")
    for (table, columns), source in zip(COLUMNS.items(), sources, strict=True):
        options = {**source, "format": "json", "json.timestamp-format.standard": "ISO-8601"}
        # A second behind, because rows that share a millisecond must not count as late.
        flink.execute_sql(f"""
            CREATE TABLE {table} (
                id STRING, ts TIMESTAMP_LTZ(3), {columns}, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
            ) WITH ({", ".join(f"'{key}' = '{value}'" for key, value in options.items())})
        """)
    with flink.execute_sql(QUERY).collect() as changes:
        latest = {region: counts for region, *counts in changes}
    return {name: sum(counts[column] for counts in latest.values()) for column, name in enumerate(ANSWERS)}


def reap_jvm():
    """PyFlink never waits for its JVM, and only a child that was waited for counts in this process's CPU time."""
    gateway = get_gateway()
    pid = gateway.jvm.java.lang.ProcessHandle.current().pid()
    gateway.shutdown()
    os.kill(pid, signal.SIGTERM)
    os.waitpid(pid, 0)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        answers = join([file_source(sys.argv[1], table) for table in COLUMNS], jars=[])
    else:
        address, *topics = sys.argv[1:]
        answers = join([kafka_source(address, topic) for topic in topics], Path(sys.prefix, "jars").glob("*.jar"))
    reap_jvm()
    print(json.dumps(answers))
