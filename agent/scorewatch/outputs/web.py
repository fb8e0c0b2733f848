"""The HTTP server. All but ingestion is read-only."""

import base64
import hashlib
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from uvicorn.protocols.http.h11_impl import H11Protocol

from scorewatch.errors import Unavailable, UserError
from scorewatch.outputs import pages
from scorewatch.outputs.agent import Agent
from scorewatch.outputs.api import chosen_review, status_json
from scorewatch.outputs.prometheus import registry
from scorewatch.outputs.summary import review_json, summary
from scorewatch.state.reader import StoredMonitor

_MAX_CONNECTIONS = 500
_CLIENT_SECONDS = 10
_WAIT_SECONDS = 5


# A page's one script is known by its hash, so no other can run.
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(pages.script().encode()).digest()).decode()
_POLICY = (
    f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{_SCRIPT_HASH}'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


def _page(text: str, status: int = 200) -> Response:
    return HTMLResponse(text, status, _HEADERS)


def application(agent: Agent) -> Starlette:
    collectors = registry(agent)
    reading = threading.Lock()

    @contextmanager
    def stored(name: str) -> Iterator[StoredMonitor]:
        """It reads history from disk. One at a time, so that callers can never take every thread."""
        if not reading.acquire(timeout=_WAIT_SECONDS):
            raise Unavailable("Another request is being worked out. Try again.")
        try:
            with agent.stored(name) or _not_running(name) as monitor:
                yield monitor
        finally:
            reading.release()

    def metrics(request: Request) -> Response:
        return Response(generate_latest(collectors), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def summaries(request: Request) -> Response:
        found = {}
        try:
            for name in request.query_params.getlist("monitor") or list(agent.snapshots):
                if (snapshot := agent.snapshots.get(name)) and not snapshot.health.failure:
                    with suppress(UserError, _NotRunning), stored(name) as monitor:  # which keeps out no other
                        found[name] = summary(monitor.engine, monitor.state, totals=monitor.totals())
                    if name in found and snapshot.review:
                        found[name] |= {"verdict": snapshot.review.verdict, "review": review_json(snapshot.review)}
        except Unavailable as error:
            return PlainTextResponse(f"{error}\n", 503, {"Retry-After": "5"})
        return JSONResponse({"monitors": found})

    def status(request: Request) -> Response:
        return JSONResponse({"monitors": {name: status_json(snapshot) for name, snapshot in agent.snapshots.items()}})

    def monitor(request: Request) -> Response:
        name = request.path_params["name"]
        if (snapshot := agent.snapshots.get(name)) is None:
            return _page(pages.missing_page(name, agent.snapshots, "../"), 404)
        choice = pages.Choice(*(request.query_params.get(key, "") for key in ("from", "to", "version", "segment")))
        if not any(choice):
            return _page(pages.monitor_page(snapshot, choice))
        try:
            with stored(name) as found:
                return _page(pages.monitor_page(snapshot, choice, chosen_review(name, found, choice)))
        except (UserError, Unavailable) as error:
            code = 400 if isinstance(error, UserError) else 503
            return _page(pages.monitor_page(snapshot, choice, problem=str(error)), code)

    def runbook(request: Request) -> Response:
        name = request.query_params.get("monitor")
        if name and name not in agent.config.monitors:
            return _page(pages.missing_page(name, agent.snapshots, "./"), 404)
        return _page(pages.runbook_page(agent, name))

    async def healthy(request: Request) -> Response:
        return PlainTextResponse("Healthy.\n") if agent.healthy else PlainTextResponse("The main loop is stuck.\n", 503)

    async def ready(request: Request) -> Response:
        return (
            PlainTextResponse("Ready.\n") if agent.ready and agent.healthy else PlainTextResponse("Not ready.\n", 503)
        )

    routes = [
        Route("/", lambda request: _page(pages.status_page(agent))),
        Route("/monitors/{name}", monitor),
        Route("/runbook", runbook),
        Route("/metrics", metrics),
        Route("/api/v1/summary", summaries),
        Route("/api/v1/status", status),
        agent.ingestion.route,
        Route("/-/healthy", healthy),
        Route("/-/ready", ready),
    ]
    return Starlette(routes=routes, middleware=[Middleware(GZipMiddleware, compresslevel=1)])


class _NotRunning(Unavailable):
    pass


def _not_running(name: str) -> NoReturn:
    raise _NotRunning(f"Monitor {name} is not running.")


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
