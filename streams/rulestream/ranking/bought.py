"""Which of a visitor's purchases they may want again."""

import numpy as np
import numpy.typing as npt

from rulestream.arrays.compiled import direct
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.typed import ArrayOf, Ints, Keys
from rulestream.mining.rules.observations import Purchase
from rulestream.model.model import Model
from rulestream.model.repeats import is_repeated
from rulestream.ranking.batch import Context

JUST_BOUGHT = 12 * 3600  # not even groceries are offered again so soon
JUDGED_ALONE = 20  # with this many buyers, an item no longer goes by its category
UNWANTED, WANTED, AS_ITS_CATEGORY = range(3)


@direct
def _judge(items: Rows, bought: ArrayOf[Purchase], now: float, verdicts: Ints) -> None:
    for n in range(len(bought)):
        purchase, slot = bought[n], find(items, bought[n].item)
        buyers = items.headers[slot].buyers if slot >= 0 else 0
        rebuyers = items.headers[slot].rebuyers if slot >= 0 else 0
        if purchase.last > now - JUST_BOUGHT:
            verdicts[n] = UNWANTED
        elif purchase.last >= purchase.first + JUST_BOUGHT or is_repeated(buyers, rebuyers):
            verdicts[n] = WANTED
        else:
            verdicts[n] = AS_ITS_CATEGORY if buyers < JUDGED_ALONE else UNWANTED


def wanted_again(bought: ArrayOf[Purchase], now: float, model: Model) -> npt.NDArray[np.bool_]:
    """Either this customer has come back for it on another day, or customers are seen to."""
    verdicts = np.empty(len(bought), "i8")
    _judge(model.items.rows, bought, float(now), verdicts)
    wanted: npt.NDArray[np.bool_] = verdicts == WANTED
    if model.repeats.has_categories:
        unsure = verdicts == AS_ITS_CATEGORY
        wanted[unsure] = list(map(model.repeats.is_category_repeated, bought["item"][unsure].tolist()))
    return wanted


def left_out_as_bought(context: Context, exclude_bought: bool | None, model: Model) -> Keys:
    """`exclude_bought` is the request's: all, none, or by default what is not wanted again."""
    bought = Purchase.read(b"" if exclude_bought is False else context.purchases)
    if exclude_bought is None:
        return bought["item"][~wanted_again(bought, context.now, model)]
    return bought["item"]
