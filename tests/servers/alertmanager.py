"""An Alertmanager without clustering, quick to notify."""

from collections.abc import Mapping
from typing import Any

import yaml

from tests.servers.process import LOOPBACK, Server, answers_ok, find_program, free_port, http_get


class Alertmanager(Server):
    """Sends each alert on its own to `webhook_url`, or follows `config`, a whole configuration as data or YAML.

    With neither it only holds alerts. Alertmanager keeps those in memory, so a restart forgets them.
    """

    def __init__(self, webhook_url: str | None = None, config: Mapping[str, Any] | str | None = None) -> None:
        if webhook_url is not None and config is not None:
            raise ValueError("give webhook_url or config, not both")
        self._program = find_program("prometheus-alertmanager", "alertmanager")
        super().__init__()
        self.address = f"{LOOPBACK}:{free_port()}"
        self.url = f"http://{self.address}"
        config = config or _route_everything_to(webhook_url)
        text = config if isinstance(config, str) else yaml.safe_dump(dict(config))
        (self.folder / "alertmanager.yml").write_text(text)

    def alerts(self) -> list[dict[str, Any]]:
        """Return the unresolved alerts as API v2 gives them, with silenced and inhibited ones."""
        return http_get(f"{self.url}/api/v2/alerts").raise_for_status().json()

    def _command(self) -> list[str]:
        return [
            self._program,
            "--config.file=alertmanager.yml",
            "--storage.path=data",
            f"--web.listen-address={self.address}",
            f"--web.external-url={self.url}",
            "--cluster.listen-address=",
        ]

    def _is_ready(self) -> bool:
        return answers_ok(f"{self.url}/-/ready")


def _route_everything_to(webhook_url: str | None) -> dict[str, Any]:
    webhooks = [{"url": webhook_url, "send_resolved": True}] if webhook_url else []
    return {
        "route": {"receiver": "webhook", "group_by": ["..."], "group_wait": "100ms", "group_interval": "500ms"},
        "receivers": [{"name": "webhook", "webhook_configs": webhooks}],
    }
