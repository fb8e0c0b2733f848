"""As much of a Confluent schema registry as its serializers and scorewatch ask for."""

import json
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit


class MockRegistry(ThreadingHTTPServer):
    """Every subject has one version. Set `outage` to a status and a body to have them answer everything.

    Like older registries, it serializes a Protobuf schema only when asked by id, and without `guids` has no such path.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.entries, self.requests, self.outage = [], 0, None
        self.guids = True
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, posted):
        self.requests += 1
        kind, name, *rest = *map(unquote, urlsplit(path).path.strip("/").split("/")), None
        if self.outage or kind == "associations" or name is None:
            return self.outage or (200, [])
        if name == "guids" and not self.guids:
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        key, wanted = (name.removesuffix("s"), rest[0]) if kind == "schemas" else ("subject", name)
        found = [entry for entry in self.entries if str(entry[key]) == wanted]
        if posted and not found:
            found = [posted | {"id": len(self.entries) + 1, "guid": str(uuid.uuid4()), "subject": name, "version": 1}]
            self.entries += found
        if not found:
            return 404, {"error_code": 40403 if kind == "schemas" else 40401, "message": "Not found"}
        if kind == "subjects" and not posted and found[0].get("schemaType") == "PROTOBUF":
            return 200, found[0] | {"schema": 'syntax = "proto3";'}
        return 200, found[0]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self, posted=None):
        status, body = self.server.answer(self.path, posted)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_POST(self):
        self.do_GET(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def log_message(self, *_):
        pass
