"""`rulestream` with Count's de-duplication taken out, to show that the checks notice."""

from rulestream.mining.rules.observations import Observation
from rulestream.stages.count.stage import Count
from rulestream_service.cli import main


def add_even_if_seen(self, packet, out):
    self._add(Observation.read(packet.observations), packet.names, out)


if __name__ == "__main__":
    Count._on_observed = add_even_if_seen
    main()
