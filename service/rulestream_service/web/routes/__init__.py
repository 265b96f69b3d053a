"""The data routes. Each module has its handlers, its reply types and their descriptions."""

from rulestream_service.web.routes import (
    backup,
    cluster,
    events,
    items,
    lists,
    popular,
    reports,
    rules,
    sent,
    stats,
    visitors,
)

ROUTES = [
    *backup.ROUTES,
    *cluster.ROUTES,
    *events.ROUTES,
    *items.ROUTES,
    *lists.ROUTES,
    *popular.ROUTES,
    *reports.ROUTES,
    *rules.ROUTES,
    *sent.ROUTES,
    *stats.ROUTES,
    *visitors.ROUTES,
]
