"""The engine's settings. Each field becomes a flag and a RULESTREAM_* environment variable."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

T = TypeVar("T")

CLASSIFIERS = ("cba", "cmar", "cpar", "mcar")
MAX_TOP = 200
PLACEHOLDER_IDS = (
    *("undefined", "null", "none", "nan", "(not set)", "[object Object]"),
    "00000000-0000-0000-0000-000000000000",
    *("user:0", "user:-1", "user:guest", "user:anonymous"),
)


def setting(default: T, help: str, **limits: Any) -> T:
    """Declare a setting. Its limits are `least`, `most` and `choices`; `secret` hides its value."""
    about = {"help": help, **limits}
    return field(default_factory=lambda: default, metadata=about, repr=not limits.get("secret"))


def shared(default: T, help: str, **limits: Any) -> T:
    """Declare a setting that affects counts. It belongs to the deployment: see stages/deployment.py."""
    return setting(default, help, shared=True, **limits)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class SettingError(ValueError):
    """A setting has a value that cannot work."""


@dataclass(frozen=True)
class Checked:
    """The base of every group of settings: it enforces the declared limits."""

    def __post_init__(self) -> None:
        for spec in fields(self):
            value, limits = getattr(self, spec.name), spec.metadata
            several = (
                value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
            )
            for one in several if value is not None else ():
                if "least" in limits and not one >= limits["least"]:
                    raise SettingError(f"{flag(spec.name)} must be at least {limits['least']}, not {one}")
                if "most" in limits and not one <= limits["most"]:
                    raise SettingError(f"{flag(spec.name)} must be at most {limits['most']}, not {one}")
                if "choices" in limits and one not in limits["choices"]:
                    raise SettingError(f"{flag(spec.name)} takes {', '.join(limits['choices'])}, not {one!r}")


@dataclass(frozen=True)
class Settings(Checked):
    top: int = setting(10, "Entries in a list.", least=1, most=MAX_TOP)
    include_seen: bool = setting(False, "Let lists hold what the visitor has just clicked or ever rated.")
    because: bool = setting(True, "Give each entry its reason.")
    min_visitors: int = setting(
        5, "Visitors who must meet an unannounced item before others are shown it.", least=1, most=100
    )
    catalogue_only: bool = setting(False, "Recommend only items announced by an item event.")
    field: dict[str, str] = shared({}, "NAME=PATH: read an event's field from your own field or column.")
    placeholder_ids: tuple[str, ...] = shared(
        PLACEHOLDER_IDS, "Ids that count as absent, in any letter case. `user:ID` holds for users only."
    )
    max_rating: float = shared(5.0, "The top of the rating scale.", least=0.001, most=1e6)
    like: float | None = shared(None, "A rating from here up is a like. Default: 80% of --max-rating.")
    action_weight: dict[str, float] = shared(
        {},
        "ACTION=WEIGHT: how much a click teaches. Built in: view=1, cart=2, purchase=3.",
        least=0,
        most=100,
    )
    session_gap: float = shared(1800.0, "Idle seconds that end a session.", least=0.1)
    trend_half_life: float = shared(
        6.0, "Hours in which a click loses half its weight as trend.", least=0.001
    )
    sources: tuple[str, ...] = setting(("all",), "Sources of evidence, split by commas.")
    classifier: str = setting("cmar", "The associative classifier to fit.", choices=CLASSIFIERS)
    budget_ms: float = setting(5.0, "Time that one re-mine may take.", least=0.01)
    max_heads: int = shared(128, "Heads kept in an article's row.", least=1)
    max_support: int = shared(50_000, "Support at which a row halves its counts.", least=2)
    max_articles: int = shared(1_500_000, "Articles kept; the longest unused go first.", least=1)
    max_visitors: int = shared(
        1_500_000, "Visitors kept, and as many raters; the longest idle go first.", least=1
    )
    max_session: int = shared(
        500, "Clicks kept of a session. Later ones teach nothing.", least=2, most=10_000
    )
    recent_sessions: int = shared(20_000, "Closed sessions that rule families are mined from.", least=1)
    visitor_days: float = shared(90.0, "Idle days after which a visitor's clicks are dropped.", least=0.00001)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.like_from <= self.max_rating:
            raise SettingError(f"--like {self.like_from:g} is above --max-rating {self.max_rating:g}")

    def uses(self, source: str) -> bool:
        """The names are those of `ranking.sources`, which also checks them."""
        return source in self.sources or "all" in self.sources

    @property
    def like_from(self) -> float:
        return self.max_rating * 4 / 5 if self.like is None else self.like
