"""As much of Schema Registry's REST interface as the serializers use, served on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit
from uuid import UUID


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        schemas = self.server.schemas
        if schema not in schemas:
            schemas.append(schema)
        number = schemas.index(schema) + 1
        self.answer(200, schema | {"id": number, "guid": str(UUID(int=number)), "version": 1})

    def do_GET(self):
        *_, by, name = urlsplit(self.path).path.split("/")
        number = UUID(name).int if by == "guids" else int(name) if by == "ids" else 0
        if self.server.is_down:
            self.answer(503, {"error_code": 50003, "message": "Unavailable"})
        elif 0 < number <= len(self.server.schemas):
            self.answer(200, self.server.schemas[number - 1])
        else:
            self.answer(404, {"error_code": 40403, "message": "Schema not found"})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.schemas, server.is_down = [], False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
