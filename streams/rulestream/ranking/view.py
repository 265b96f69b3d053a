"""The model and the settings as kernels see them."""

from typing import NamedTuple

from rulestream.arrays.rows import Rows
from rulestream.arrays.typed import Doubles, Keys
from rulestream.model.model import Model
from rulestream.settings import Settings


class Options(NamedTuple):
    sequence: bool
    likes: bool
    second_hop: bool
    catalogue_only: bool
    min_visitors: int
    half_life: float


class View(NamedTuple):
    items: Rows
    listed: Rows
    products: Rows  # the keys of each one's variants
    trending: Keys  # keys, best first
    untried: Keys  # newest first
    untried_merits: Doubles
    latest: float  # the time of the latest click or like
    variants: bool  # whether any item names its product
    options: Options


def options_of(settings: Settings) -> Options:
    on = [settings.uses(source) for source in ("sequence", "likes", "second_hop")]
    half_life = settings.trend_half_life * 3600.0
    return Options(on[0], on[1], on[2], settings.catalogue_only, settings.min_visitors, half_life)


def view_of(model: Model, options: Options, now: float) -> View:
    in_fashion, untried = model.trending.at(now)
    return View(
        model.items.rows,
        model.catalogue.rows,
        model.catalogue.products.rows,
        in_fashion.keys,
        untried.keys,
        untried.merits,
        model.trending.latest,
        model.catalogue.variants > 0,
        options,
    )
