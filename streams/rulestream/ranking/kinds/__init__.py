"""The kinds of shelf. To add one, subclass `kind.Kind`, list it here, and name it in `events.controls`."""

from rulestream.ranking.kinds.best_sellers import BestSellers
from rulestream.ranking.kinds.buy_again import BuyAgain
from rulestream.ranking.kinds.kind import Kind
from rulestream.ranking.kinds.orders import New, Next, Trending
from rulestream.ranking.kinds.recent import Recent
from rulestream.ranking.kinds.related import Related
from rulestream.ranking.kinds.similar import Similar
from rulestream.ranking.kinds.together import Together

KINDS: tuple[type[Kind], ...] = (
    Next,
    Trending,
    New,
    Recent,
    Similar,
    Together,
    BuyAgain,
    BestSellers,
    Related,
)
