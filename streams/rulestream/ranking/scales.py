"""Declaring a feature of the ranker: its name, its scale and its starting weight."""

from typing import NamedTuple


class Scale(NamedTuple):
    """The ranker sees `factor * log2(1 + gain * value)`."""

    gain: float
    factor: float


AS_IS = Scale(0, 1)  # but with no gain, it sees the value itself


class Feature(NamedTuple):
    name: str  # its weights are stored under this
    scale: Scale = AS_IS
    start: float = 0.0  # its linear weight on a new site


class Features(list[Feature]):
    """Features that one function writes, each in a row of its own."""

    def add(self, name: str, scale: Scale = AS_IS, start: float = 0.0) -> int:
        """Declare a feature and return its row."""
        self.append(Feature(name, scale, start))
        return len(self) - 1
