"""The HTTP server. All but ingestion is read-only."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from uvicorn.protocols.http.h11_impl import H11Protocol

from scorewatch.errors import UserError
from scorewatch.outputs import pages
from scorewatch.outputs.agent import Agent
from scorewatch.outputs.prometheus import registry
from scorewatch.outputs.summary import estimates_json, incident_json, scope_json
from scorewatch.snapshot import Snapshot
from scorewatch.time import duration_text

_MAX_CONNECTIONS = 500
_CLIENT_SECONDS = 10
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
}


def application(agent: Agent) -> Starlette:
    collectors = registry(agent)
    summing = threading.Lock()

    def metrics(request: Request) -> Response:
        return Response(generate_latest(collectors), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def summary(request: Request) -> Response:
        # It reads all history from disk. One at a time, so that callers can never take every thread.
        if not summing.acquire(timeout=2):
            return PlainTextResponse("Another summary is being worked out.\n", 503, {"Retry-After": "5"})
        try:
            names = request.query_params.getlist("monitor") or agent.snapshots
            return JSONResponse({"monitors": {name: found for name in names if (found := agent.summary(name))}})
        except UserError as error:
            return PlainTextResponse(f"{error}\n", 503)
        finally:
            summing.release()

    def status(request: Request) -> Response:
        return JSONResponse({"monitors": {name: _status(snapshot) for name, snapshot in agent.snapshots.items()}})

    def monitor(request: Request) -> Response:
        snapshot = agent.snapshots.get(request.path_params["name"])
        return (
            HTMLResponse(pages.monitor_page(snapshot), headers=_PAGE_HEADERS)
            if snapshot
            else PlainTextResponse("No such monitor.\n", 404)
        )

    async def healthy(request: Request) -> Response:
        return PlainTextResponse("Healthy.\n") if agent.healthy else PlainTextResponse("The main loop is stuck.\n", 503)

    async def ready(request: Request) -> Response:
        return (
            PlainTextResponse("Ready.\n") if agent.ready and agent.healthy else PlainTextResponse("Not ready.\n", 503)
        )

    routes = [
        Route("/", lambda request: HTMLResponse(pages.status_page(agent), headers=_PAGE_HEADERS)),
        Route("/monitors/{name}", monitor),
        Route("/runbook", lambda request: HTMLResponse(pages.runbook_page(), headers=_PAGE_HEADERS)),
        Route("/metrics", metrics),
        Route("/api/v1/summary", summary),
        Route("/api/v1/status", status),
        agent.ingestion.route,
        Route("/-/healthy", healthy),
        Route("/-/ready", ready),
    ]
    return Starlette(routes=routes, middleware=[Middleware(GZipMiddleware, compresslevel=1)])


def _status(snapshot: Snapshot) -> dict[str, Any]:
    health = snapshot.health
    review = snapshot.review
    return {
        "failure": health.failure,
        "caught_up": health.caught_up,
        "problems": health.problems,
        "events": snapshot.events,
        "verdict": review and review.verdict,
        "rules": snapshot.rules,
        "alerts": [incident_json(incident) for incident in snapshot.firing],
        "windows": [
            {
                **scope_json(r.scope),
                "window": duration_text(r.window),
                "view": r.view,
                "metrics": estimates_json(r.metrics),
            }
            for r in snapshot.results
        ],
    }


class _Impatient(H11Protocol):
    """Drops a client that never finishes its request or never reads the answer. uvicorn itself would wait for ever."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._watch(None)

    def _watch(self, seen: object) -> None:
        cycle = self.cycle
        working = cycle and not cycle.response_complete and not self.flow.write_paused
        if not working and seen == (cycle,):
            self.transport.abort()
        elif not self.transport.is_closing() or self.transport.get_write_buffer_size():
            self.loop.call_later(_CLIENT_SECONDS, self._watch, (cycle,))


@contextmanager
def serve(agent: Agent) -> Iterator[None]:
    host, _, port = agent.config.listen.rpartition(":")
    try:
        listener = socket.create_server(
            (host.strip("[]"), int(port)), family=socket.AF_INET6 if "[" in host else socket.AF_INET
        )
    except OSError as error:
        raise UserError(
            f"Cannot listen on {agent.config.listen}: {error.strerror}. Set `listen` to a free address."
        ) from None
    # Connections inherit this. Without it, each answer on one that is kept alive waits 40 ms for its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    settings = uvicorn.Config(
        application(agent),
        http=_Impatient,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(settings)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.01)
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(3)
