"""A Prometheus server that scrapes and evaluates its rules every second."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from tests.servers.alertmanager import Alertmanager
from tests.servers.process import LOOPBACK, Server, answers_ok, find_program, free_port, http_get


class Prometheus(Server):
    """Scrapes `/metrics` of each `host:port` in `targets`, as the job `job`.

    Prometheus holds back new targets for five seconds, so wait for the first sample with `wait_until`.
    """

    def __init__(
        self,
        targets: Iterable[str],
        rule_files: Iterable[Path | str] = (),
        alertmanager: Alertmanager | None = None,
        job: str = "scorewatch",
    ) -> None:
        self._program = find_program("prometheus")
        super().__init__()
        self.address = f"{LOOPBACK}:{free_port()}"
        self.url = f"http://{self.address}"
        config: dict[str, Any] = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": list(targets)}]}],
            # Strict, because Prometheus takes a missing file for a pattern without matches.
            "rule_files": [str(Path(file).resolve(strict=True)) for file in rule_files],
        }
        if alertmanager is not None:
            config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]}
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def query(self, expr: str) -> list[tuple[dict[str, str], float]]:
        """Return the labels and value of each series of an instant query. A scalar has no labels."""
        data = self._api("query", query=expr)
        if data["resultType"] == "scalar":
            return [({}, float(data["result"][1]))]
        return [(series["metric"], float(series["value"][1])) for series in data["result"]]

    def alerts(self) -> list[dict[str, Any]]:
        """Return the pending and firing alerts, each with `labels`, `annotations` and `state`."""
        return self._api("alerts")["alerts"]

    def _api(self, path: str, **params: str) -> Any:
        response = http_get(f"{self.url}/api/v1/{path}", **params)
        if not response.is_success:
            raise ValueError(f"Prometheus refused {path} {params}: {response.text}")
        return response.json()["data"]

    def _command(self) -> list[str]:
        return [
            self._program,
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={self.address}",
            f"--web.external-url={self.url}",
            "--rules.alert.resend-delay=1s",
        ]

    def _is_ready(self) -> bool:
        return answers_ok(f"{self.url}/-/ready")
