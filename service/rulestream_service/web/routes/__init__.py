"""The data routes. Each module has its handlers, its reply types and their descriptions."""

from rulestream_service.web.routes import events, lists, sent, stats

ROUTES = [
    *events.ROUTES,
    *lists.ROUTES,
    *sent.ROUTES,
    *stats.ROUTES,
]
