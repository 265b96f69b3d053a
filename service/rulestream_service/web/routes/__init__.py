"""The data routes. Each module has its handlers, its reply types and their descriptions."""

from rulestream_service.web.routes import events, lists, reports, sent, stats

ROUTES = [
    *events.ROUTES,
    *lists.ROUTES,
    *reports.ROUTES,
    *sent.ROUTES,
    *stats.ROUTES,
]
