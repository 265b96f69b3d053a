"""The model and the settings as kernels see them, and the test of what may be recommended."""

from typing import NamedTuple

from rulestream.compiled import Array, inline
from rulestream.mining.rows import Rows, find
from rulestream.model.model import Model
from rulestream.settings import Settings


class Options(NamedTuple):
    sequence: bool
    likes: bool
    second_hop: bool
    catalogue_only: bool
    half_life: float


class View(NamedTuple):
    articles: Rows
    listed: Rows
    trending: Array  # keys, best first
    newest: Array
    options: Options


def options_of(settings: Settings) -> Options:
    on = [source in settings.sources for source in ("sequence", "likes", "second_hop")]
    return Options(on[0], on[1], on[2], settings.catalogue_only, settings.trend_half_life * 3600.0)


def view_of(model: Model, options: Options, now: float) -> View:
    return View(model.articles.rows, model.catalogue.rows, *model.trending.at(now), options)


@inline
def on_offer(listed: Rows, catalogue_only: bool, key: int, now: float) -> bool:
    slot = find(listed, key) if listed.tally[0].rows else -1
    return bool(now < listed.headers[slot].until) if slot >= 0 else not catalogue_only
