"""Finding a request's route, letting it in, and turning the product's errors into replies."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from rulestream.events import BadEventError
from rulestream.runtime.kafka.settings import ClusterError
from rulestream.runtime.store import StoreError
from rulestream_service.web.access import Key
from rulestream_service.web.api import Api
from rulestream_service.web.bodies import decompressed
from rulestream_service.web.http.messages import ApiError, Handler, Reply, Request
from rulestream_service.web.route import Route


class Router:
    def __init__(self, api: Api, routes: Iterable[Route]) -> None:
        self._api = api
        self._paths: dict[str, dict[str, tuple[Key, Handler]]] = defaultdict(dict)
        for route in routes:
            for method in ("GET", "HEAD") if route.method == "GET" else (route.method,):
                self._paths[route.path][method] = route.key, partial(self._handle, route)

    def admit(self, request: Request) -> Handler:
        if (methods := self._paths.get(request.path)) is None:
            raise ApiError(404, "not_found", "Not Found; /openapi.json lists the routes")
        if request.method not in methods:
            message = "Method Not Allowed; /openapi.json lists the routes"
            raise ApiError(405, "bad_method", message, Allow=",".join(methods))
        needed, handler = methods[request.method]
        if needed is not Key.NONE:
            if self._api.access.key_of(request) is not Key.FULL and needed is Key.FULL:
                raise ApiError(403, "forbidden", "this needs the full key; the one given is read-only")
            if not self._api.node.can_answer:
                raise ApiError(503, "unavailable", "the model is still loading")
        return handler

    async def _handle(self, route: Route, request: Request) -> Reply:
        if encoding := request.headers.get(b"content-encoding"):
            request.body = decompressed(request.body, encoding, self._api.settings.max_body_kb * 1024)
        if route.reads:
            self._api.node.catch_up()
        try:
            return await route.handler(self._api, request)
        except BadEventError as error:
            raise ApiError(400, error.cause, str(error)) from None
        except (ClusterError, StoreError) as error:
            raise ApiError(503, "unavailable", str(error)) from None
