"""The data routes. Each module has its handlers, its reply types and their descriptions."""

from rulestream_service.web.routes import cluster, events, items, lists, reports, sent, stats

ROUTES = [
    *cluster.ROUTES,
    *events.ROUTES,
    *items.ROUTES,
    *lists.ROUTES,
    *reports.ROUTES,
    *sent.ROUTES,
    *stats.ROUTES,
]
