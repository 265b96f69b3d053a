"""Real `rulestream serve` processes, and plain HTTP calls to them or to workers."""

from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import msgspec

from tests.broker import free_port
from tests.workers import RULESTREAM, Worker


class Server(Worker):
    def __init__(self, folder, *flags, command=None, program=RULESTREAM):
        self.folder, self.port, self.metrics_port = Path(folder), free_port(), free_port()
        self.log = self.folder.with_name(self.folder.name + ".log")
        ports = [f"--port={self.port}", f"--metrics-port={self.metrics_port}"]
        self._command = [*program, *(command or ["serve", f"--data-dir={folder}"]), *ports, *flags]


def call(server, path, body=None, key=None, **headers):
    """POST the body, or GET without one. Return the status and the decoded JSON."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    raw = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request("GET" if body is None else "POST", path, raw, headers)
        response = connection.getresponse()
        return response.status, msgspec.json.decode(response.read())


def clicks(user, *items):
    return [{"type": "click", "user": user, "item": item, "id": f"{user}/{item}"} for item in items]


def items_of(answer):
    return [entry["item"] for entry in answer["items"]]


def support(server, body, head, key=None):
    """The sessions in which `head` went with `body`."""
    entries = call(server, f"/v1/related?item={body}", key=key)[1]["items"]
    return sum(entry["because"]["support"] for entry in entries if entry["item"] == head)
