"""POST /api/v1/monitors/NAME/STREAM: who may post, how much, and what the answer is."""

import asyncio
import base64
import hmac
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from scorewatch.config.root import Config
from scorewatch.config.services import Ingest
from scorewatch.config.stream import STREAMS
from scorewatch.errors import UserError
from scorewatch.ingest.bodies import MAX_BODY_BYTES, Refusal, expanded, lines_of
from scorewatch.ingest.inbox import Inbox
from scorewatch.sources.spool import Headers, SpoolFile
from scorewatch.time import wall_clock

log = logging.getLogger("scorewatch")
_BODY_SECONDS = 30
_MAX_BYTES_AT_HAND = 200_000_000  # of all bodies that are being received, or wait for a thread
_THREADS = 2
_HEADERS_OF_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}


def _offered_token(authorization: str) -> bytes:
    """A bearer token, or the password of basic authentication, for senders that can only be given a URL."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode()
    try:
        return base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def _attributes(request: Request) -> Headers:
    """Those of a CloudEvent in binary mode, named as on Kafka, so that one mapping fits both. No other is kept."""
    return [(f"ce_{name[3:]}", value) for name, value in request.headers.items() if name.startswith("ce-")]


class Ingestion:
    """Runs on the HTTP server's loop, and does the work on threads of its own, so that pages never wait for it."""

    def __init__(self, config: Callable[[], Config], spool: Callable[[str, str], SpoolFile]) -> None:
        """`config` gives the one in force, and `spool` that of a monitor's stream."""
        self._config = config
        self._spool = spool
        self._inboxes: dict[tuple[str, str], Inbox] = {}
        self._threads = ThreadPoolExecutor(_THREADS, "ingest")
        self._bytes_at_hand = 0
        self._trouble = ""
        self.route = Route("/api/v1/monitors/{name}/{stream}", self._post, methods=["POST"])

    async def _post(self, request: Request) -> Response:
        try:
            answer = await self._take(request)
        except Refusal as refusal:
            return JSONResponse({"error": str(refusal)}, refusal.status, _HEADERS_OF_STATUS.get(refusal.status))
        except UserError as error:
            if str(error) != self._trouble:
                log.error("Events from HTTP are being turned away. %s", error)
            self._trouble = str(error)
            return JSONResponse({"error": "Nothing was stored. See the agent's log."}, 503, _HEADERS_OF_STATUS[503])
        self._trouble = ""
        all_rejected = answer["rejected"] and not answer["accepted"] and not answer["ignored"]
        return JSONResponse(answer, 422 if all_rejected else 200)

    async def _take(self, request: Request) -> dict[str, Any]:
        config = self._config()
        if config.ingest is None:
            raise Refusal(404, "Ingestion is off. Set `ingest` in the config.")
        token = config.ingest.token.read_token().encode()
        if not hmac.compare_digest(_offered_token(request.headers.get("authorization", "")), token):
            raise Refusal(401, "Send the agent's token, as `Authorization: Bearer TOKEN`.")
        inbox = self._inbox(config, request.path_params["name"], request.path_params["stream"])
        body = bytearray()
        try:
            await self._receive(request, body)
            work = self._threads.submit(_store, inbox, config.ingest, request, bytes(body))
            return await asyncio.wrap_future(work)
        finally:
            self._bytes_at_hand -= len(body)

    def _inbox(self, config: Config, name: str, given: str) -> Inbox:
        monitor = config.monitors.get(name)
        stream = next((each for each in STREAMS if each == given), None)
        if monitor is None or stream is None:
            raise Refusal(404, "Post to /api/v1/monitors/NAME/predictions or /outcomes, of a monitor in the config.")
        source = next((each for each in monitor.sources(stream) if each.http), None)
        if source is None:
            raise Refusal(404, f"The {stream} of {name} do not come over HTTP. Give them the source `http: true`.")
        inbox = self._inboxes.get((name, stream))
        if inbox is None or inbox.monitor is not monitor:
            inbox = Inbox(monitor, stream, source, self._spool(name, stream))
            self._inboxes[name, stream] = inbox
        return inbox

    async def _receive(self, request: Request, body: bytearray) -> None:
        too_large = Refusal(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send it in parts.")
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for part in request.stream():
                    body += part
                    self._bytes_at_hand += len(part)
                    if len(body) > MAX_BODY_BYTES:
                        raise too_large
                    if self._bytes_at_hand > _MAX_BYTES_AT_HAND:
                        raise Refusal(429, "Too many requests are under way. Try again.")
        except (TimeoutError, ClientDisconnect):
            raise Refusal(408, f"The body did not arrive within {_BODY_SECONDS} seconds.") from None

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


def _store(inbox: Inbox, settings: Ingest, request: Request, body: bytes) -> dict[str, Any]:
    if inbox.spool.extent().size_bytes >= settings.backlog:
        raise Refusal(429, f"Over {settings.backlog:,} bytes of this stream wait for its monitor. Try again.")
    text = expanded(body, request.headers.get("content-encoding", ""))
    return inbox.take(lines_of(text), _attributes(request), wall_clock())
