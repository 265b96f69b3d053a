"""The OpenAPI description and the JSON Schemas, made from the types that check events and write answers."""

from importlib.metadata import version
from typing import Any

import msgspec

from rulestream.answers import Answer, Related
from rulestream.events import MAX_ID_LENGTH, NEEDS, Event
from rulestream_service.web.replies import Accepted, Problem, Stats

Json = dict[str, Any]

COMPONENT = "#/components/schemas/{name}"
PROBLEMS = {
    "400": "The request is refused, and nothing of it was accepted.",
    "401": "The key is missing or wrong.",
    "403": "The key is read-only; or no key is set, and the request came from another site's page.",
    "408": "The body did not arrive in time.",
    "413": "The body or the list is too large.",
    "415": "The body's encoding is not supported; or no key is set, and it is text/plain.",
    "503": "The model is still loading, or the events could not be stored. Try again.",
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


def openapi() -> Json:
    references, parts = _schemas([Event, Answer, Related, Accepted, Stats, Problem], COMPONENT)
    event, answer, related, accepted, stats, problem = references
    typed = {"allOf": [event, _given("type")]}

    def operation(name: str, summary: str, status: int, result: Json, **more: Any) -> Json:
        responses = {str(status): {"description": "Done.", **_content(result)}}
        responses |= {code: {"description": why, **_content(problem)} for code, why in PROBLEMS.items()}
        return {"operationId": name, "summary": summary, "responses": responses, **more}

    click = {"type": "click", "user": "u1", "item": "sku-9"}
    events = {
        "required": True,
        **_content({"anyOf": [typed, {"type": "array", "items": typed}]}, example=click),
    }
    request = _content(event, example={"user": "u1", "items": ["sku-9"], "top": 5})
    item = {"name": "item", "in": "query", "required": True, "schema": {"type": "string", "minLength": 1}}
    post = operation("postEvents", "Store one event or a list.", 202, accepted, requestBody=events)
    post["responses"]["207"] = {"description": "All but the refused events are stored.", **_content(accepted)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Rulestream", "version": version("rulestream")},
        "security": [{"key": []}, {}],
        "paths": {
            "/v1/events": {"post": post},
            "/v1/recommend": {
                "post": operation("recommend", "Answer a request event.", 200, answer, requestBody=request)
            },
            "/v1/related": {
                "get": operation(
                    "related", "List an article's related articles.", 200, related, parameters=[item]
                )
            },
            "/v1/stats": {"get": operation("stats", "Give the figures that the page shows.", 200, stats)},
        },
        "components": {"schemas": parts, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def documents() -> dict[str, Json]:
    """Return each document under its path."""
    schemas = {"event": Event, "answer": Answer, "related": Related}
    return {"/openapi.json": openapi()} | {f"/schema/{n}.json": json_schema(t) for n, t in schemas.items()}
