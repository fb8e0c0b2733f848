"""An HTTP receiver that records the JSON notifications posted to it."""

import json
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, Self

from tests.servers.process import LOOPBACK, free_port


class Webhook:
    """Answers every POST with `status` and `answer`, which a test may change, and keeps the bodies that it accepted.

    With `tls` it speaks HTTPS.
    """

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self.port}"
        self.answer: Any = {}
        self.requests: list[tuple[str, str | None, bytes]] = []  # the path, authorization and body of each
        self._tls = tls
        self.status = 200
        self.notifications: list[Any] = []
        self._server: ThreadingHTTPServer | None = None

    def alerts(self, status: str | None = None) -> list[dict[str, Any]]:
        """Return the alerts in Alertmanager's notifications, oldest first: all, or the `firing` or `resolved` ones."""
        alerts = [alert for notification in self.notifications for alert in notification["alerts"]]
        return [alert for alert in alerts if status in (None, alert["status"])]

    def start(self) -> Self:
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status = webhook.status
                webhook.requests.append((self.path, self.headers["Authorization"], body))
                if status < 300 and self.headers["Content-Type"] == "application/json":
                    webhook.notifications.append(json.loads(body))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(webhook.answer).encode())

            def log_message(self, *arguments: object) -> None:
                pass

        if self._server is None:
            self._server = ThreadingHTTPServer((LOOPBACK, self.port), Handler)
            if self._tls:
                self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
            Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        return self

    def stop(self) -> None:
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()
