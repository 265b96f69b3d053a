"""A stand-in for a schema registry or an OAuth server, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.inputs.writers import AVRO_PRODUCT, AVRO_SEGMENT

SCHEMAS = {
    "/schemas/ids/7": {
        "schema": json.dumps(AVRO_SEGMENT),
        "references": [{"name": "Product", "subject": "product", "version": 1}],
    },
    "/subjects/product/versions/1": {"schema": json.dumps(AVRO_PRODUCT)},
    "/schemas/ids/8": {"schemaType": "JSON", "schema": "{}"},
    "/schemas/ids/9": {"schemaType": "PROTOBUF", "schema": ""},
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append((self.path, self.headers["Authorization"], body))
        page = self.server.pages.get(self.path.partition("?")[0])
        page = page() if callable(page) else page
        self.send_response(503 if self.server.down else 200 if page else 404)
        self.end_headers()
        missing = 40403 if self.path.startswith("/schemas/ids/") else 404
        self.wfile.write(json.dumps(page or {"error_code": missing}).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(pages):
    """Yield a server with a `url`. It lists what it was `asked`, and fails while it is `down`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.pages, server.asked, server.down = dict(pages), [], False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()
