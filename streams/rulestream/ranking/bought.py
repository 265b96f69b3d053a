"""Which of a visitor's purchases they may want again."""

import numpy as np
import numpy.typing as npt

from rulestream.arrays.typed import ArrayOf, Keys
from rulestream.mining.rules.observations import Purchase
from rulestream.model.repeats import Repeats
from rulestream.ranking.batch import Context

JUST_BOUGHT = 12 * 3600  # not even groceries are offered again so soon


def wanted_again(bought: ArrayOf[Purchase], now: float, repeats: Repeats) -> npt.NDArray[np.bool_]:
    """Either this customer has come back for it on another day, or customers are seen to."""
    own_habit = bought["last"] - bought["first"] >= JUST_BOUGHT
    return (own_habit | repeats.bought_again(bought["item"])) & (bought["last"] <= now - JUST_BOUGHT)


def left_out_as_bought(context: Context, exclude_bought: bool | None, repeats: Repeats) -> Keys:
    """`exclude_bought` is the request's: all, none, or by default what is not wanted again."""
    bought = Purchase.read(b"" if exclude_bought is False else context.purchases)
    if exclude_bought is None:
        return bought["item"][~wanted_again(bought, context.now, repeats)]
    return bought["item"]
