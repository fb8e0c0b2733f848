"""The dashboard of the agents themselves."""

from scorewatch.outputs.grafana.dashboard import ALL, dashboard, label_variable
from scorewatch.outputs.grafana.panels import MONITORS, Json, chart, query, rate, series, table
from scorewatch.outputs.prometheus import OWN

# Every exporter has the process metrics. This picks out the agents, whatever their job is called.
_OF_AGENTS = "and on (job, instance) scorewatch_config_reload_successful"


def _gauge(title: str, name: str, unit: str, by: str) -> Json:
    return chart(title, OWN[name], unit, query(series(name, MONITORS), by))


def _age(title: str, name: str, by: str) -> Json:
    return chart(title, f"{OWN[name]} Shown as its age.", "s", query(f"time() - {series(name, MONITORS)}", by))


def _events(title: str, description: str, matcher: str) -> Json:
    return chart(title, description, "cps", query(rate(series("events_total", MONITORS, matcher)), "monitor, result"))


def health() -> Json:
    usual = '"predictions|outcomes|joined"'
    rejected = query(rate(series("rejected_total", MONITORS)), "monitor, stream, reason")
    failures = query(rate(series("alertmanager_failures_total")), "instance, alertmanager")
    reloaded = query(series("config_reload_successful"), "instance")
    cpu = query(f"{rate('process_cpu_seconds_total')} {_OF_AGENTS}", "instance")
    memory = query(f"process_resident_memory_bytes {_OF_AGENTS}", "instance")
    rows = {
        "Input": [
            _events("Events", "Valid events read, and predictions joined.", f"result=~{usual}"),
            _events("Unusual events", "Repeats, corrections, and events that were left out.", f"result!~{usual}"),
            chart("Rejected records", OWN["rejected_total"], "cps", rejected),
            _gauge("Lag", "lag", "short", "monitor, stream"),
            _age("Stream clocks", "clock_timestamp_seconds", "monitor, stream"),
            _gauge("Waiting for the other half", "events_waiting", "short", "monitor, result"),
        ],
        "Settling and rules": [
            _age("Settled view", "settled_timestamp_seconds", "monitor"),
            _gauge("Time to settle", "settle_seconds", "s", "monitor"),
            table(
                "Rules that are not ok",
                "Rules that are pending, firing or short of data.",
                query(series("rule_state", MONITORS, 'state!="ok"'), "monitor, rule, state"),
                8,
            ),
        ],
        "Each agent": [
            _gauge("Monitor up", "monitor_up", "bool", "instance, monitor"),
            _gauge("Caught up", "caught_up", "bool", "instance, monitor"),
            _age("Last checkpoint", "last_checkpoint_timestamp_seconds", "instance, monitor"),
            _gauge("Ledger rows", "ledger_rows", "short", "instance, monitor"),
            _gauge("Ledger size", "ledger_bytes", "bytes", "instance, monitor"),
            chart("Alertmanager failures", OWN["alertmanager_failures_total"], "cps", failures),
            chart("CPU", "Share of one core in use.", "percentunit", cpu),
            chart("Memory", "Resident memory, which includes mapped ledger files.", "bytes", memory),
            chart("Config reloaded", OWN["config_reload_successful"], "bool", reloaded),
        ],
    }
    return dashboard("health", "agent health", [label_variable("monitor", series("monitor_info")) | ALL], rows)
