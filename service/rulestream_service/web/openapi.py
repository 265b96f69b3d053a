"""The OpenAPI description and the JSON Schemas, made from the types that check events and write answers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from rulestream.answers import Answer, Related
from rulestream.events import MAX_ID_LENGTH, NEEDS, Event
from rulestream_service.web.http.messages import Problem
from rulestream_service.web.route import Doc, Route

Json = dict[str, Any]

COMPONENT = "#/components/schemas/{name}"
PROBLEMS = {
    400: "The request is refused, and nothing of it was accepted.",
    401: "The key is missing or wrong.",
    403: "The key is read-only; or no key is set, and the request came from another site's page.",
    408: "The body did not arrive in time.",
    413: "The body or the list is too large.",
    415: "The body's encoding is not supported; or no key is set, and it is text/plain.",
    503: "The model is still loading, or the events could not be stored. Try again.",
}


def _given(name: str) -> Json:
    return {"required": [name], "properties": {name: {"not": {"enum": [None, "", []]}}}}


def _schemas(types: list[Any], template: str) -> tuple[tuple[Json, ...], Json]:
    references, parts = msgspec.json.schema_components(types, ref_template=template)
    if event := parts.get("Event"):
        event["allOf"] = [
            {
                "if": {"required": ["type"], "properties": {"type": {"const": kind}}},
                "then": {"allOf": [{"anyOf": [_given(name) for name in group]} for group in groups]},
            }
            for kind, groups in NEEDS.items()
            if groups
        ]
        for name in ("user", "session", "item", "id", "placement"):
            event["properties"][name]["maxLength"] = MAX_ID_LENGTH
    return references, parts


def json_schema(kind: Any) -> Json:
    (reference,), parts = _schemas([kind], "#/$defs/{name}")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **reference, "$defs": parts}


def _content(schema: Json, **more: Any) -> Json:
    return {"content": {"application/json": {"schema": schema, **more}}}


def _choices(kind: Any) -> tuple[Any, ...]:
    """msgspec cannot describe a union of two structs, so a tuple of types stands for one."""
    return kind if isinstance(kind, tuple) else (kind,)


def _parameter(name: str, description: str, required: bool) -> Json:
    schema = {"type": "string"}
    return {"name": name, "in": "query", "required": required, "description": description, "schema": schema}


def _operation(doc: Doc, schema_of: Callable[[Any], Json]) -> Json:
    responses = {
        str(status): {"description": meaning, **_content(schema_of(Problem))}
        for status, meaning in (PROBLEMS | doc.problems).items()
    }
    for status, (kind, meaning) in doc.replies.items():
        binary: Json = {"content": {"application/octet-stream": {}}}
        responses[str(status)] = {
            "description": meaning,
            **(binary if kind is bytes else _content(schema_of(kind))),
        }
    operation: Json = {"operationId": doc.name, "summary": doc.summary, "responses": responses}
    if doc.query:
        operation["parameters"] = [_parameter(*one, one[0] in doc.required) for one in doc.query.items()]
    if doc.body:
        operation["requestBody"] = _content(schema_of(doc.body), example=doc.example)
    return operation


def openapi(routes: Sequence[Route]) -> Json:
    docs = [route.doc for route in routes if route.doc]
    types = [Problem, *(doc.body for doc in docs if doc.body)]
    types += [one for doc in docs for kind, _ in doc.replies.values() for one in _choices(kind)]
    references, parts = _schemas(types, COMPONENT)

    def schema_of(kind: Any) -> Json:
        schemas = [references[types.index(one)] for one in _choices(kind)]
        return {"anyOf": schemas} if len(schemas) > 1 else schemas[0]

    paths: dict[str, Json] = defaultdict(dict)
    for route in routes:
        if route.doc:
            operation = _operation(route.doc, schema_of)
            paths[route.path][route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Rulestream", "version": version("rulestream")},
        "security": [{"key": []}, {}],
        "paths": paths,
        "components": {"schemas": parts, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def documents(routes: Sequence[Route]) -> dict[str, Json]:
    """Return each document under its path."""
    schemas = {"event": Event, "answer": Answer, "related": Related}
    by_path = {f"/schema/{name}.json": json_schema(kind) for name, kind in schemas.items()}
    return {"/openapi.json": openapi(routes)} | by_path
