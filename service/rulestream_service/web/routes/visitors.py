"""Reading all that is held on a visitor."""

from rulestream.events import BadEventError
from rulestream.formats import partition_of, visitor_key
from rulestream.stages.visit.held import Held, held_on
from rulestream_service.web.access import Key
from rulestream_service.web.api import Api
from rulestream_service.web.cluster import Question
from rulestream_service.web.http.messages import ApiError, Reply, Request, reply
from rulestream_service.web.route import Doc, Route

Ids = tuple[str | None, str | None]  # a user, or else a session


async def _held_here(api: Api, ids: Ids) -> Held | None:
    engine = api.node.engine
    visit = engine.visits.get(partition_of(visitor_key(*ids), engine.partitions))
    return held_on(visit, engine.model, *ids) if visit else None


HELD = Question("visitor", _held_here, Ids, Held | None, Key.FULL)


async def visitors(api: Api, request: Request) -> Reply:
    query = request.query
    ids = query.get("user") or None, query.get("session") or None
    if all(ids):
        raise BadEventError("bad_value", "name `user` or `session`, not both")
    if not any(ids):
        raise BadEventError("missing_field", "name the visitor: /v1/visitors?user=ID or ?session=ID")
    if (held := await HELD.ask_owner(api, visitor_key(*ids), ids)) is None:
        raise ApiError(404, "not_found", "nothing is held under this id")
    return reply(held)


VISITORS = Doc(
    "visitor",
    "Give all that is held on a visitor. It needs the full key.",
    replies={200: (Held, "Their sessions, ratings, profile, orders and variants.")},
    query={"user": "A user's id.", "session": "The id of a session that has not logged in."},
    problems={404: "Nothing is held under this id."},
)
ROUTES = [Route("GET", "/v1/visitors", visitors, VISITORS, Key.FULL), HELD.route]
