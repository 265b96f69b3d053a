"""The model and the settings as kernels see them."""

from typing import NamedTuple

from rulestream.arrays.rows import Rows
from rulestream.arrays.typed import Keys
from rulestream.model.model import Model
from rulestream.settings import Settings


class Options(NamedTuple):
    sequence: bool
    likes: bool
    second_hop: bool
    catalogue_only: bool
    half_life: float


class View(NamedTuple):
    items: Rows
    listed: Rows
    trending: Keys  # keys, best first
    newest: Keys
    options: Options


def options_of(settings: Settings) -> Options:
    on = [source in settings.sources for source in ("sequence", "likes", "second_hop")]
    return Options(on[0], on[1], on[2], settings.catalogue_only, settings.trend_half_life * 3600.0)


def view_of(model: Model, options: Options, now: float) -> View:
    return View(model.items.rows, model.catalogue.rows, *model.trending.at(now), options)
