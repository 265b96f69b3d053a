"""Lists that leave over HTTP. They are answered outside the log, and entered in it afterwards."""

import random
import uuid
from collections import OrderedDict
from itertools import count

from rulestream.events import Event
from rulestream.experiments.list_ids import ListId
from rulestream.formats import partition_of, visitor_key
from rulestream.model.experiments import Experiments
from rulestream.stages.messages import Note, Packet, Routed, pack
from rulestream.stages.visit.experiments.lists import listed, place, read_answer, session_of
from rulestream.stages.visit.experiments.notes import Served

PROMISE_SECONDS = 30.0  # for a user's first list to pass through the log, even during a failover


class Serving:
    def __init__(self, model: Experiments, partitions: int) -> None:
        self._model = model
        self._partitions = partitions
        self._source = uuid.uuid4().hex  # so that news may safely be sent twice
        self._positions = count()
        self._promised: OrderedDict[int, tuple[int, float]] = OrderedDict()  # by user: a seed, and since when

    def place(self, routed: Routed, seed: int) -> Routed:
        """Give a request its variant, if its placement is defined. Only a user's owner has a `seed`."""
        placements = self._model.placements
        placement = placements.running.get(routed.event.placement or "")
        if placement is None:
            return routed
        if routed.event.user and not seed:
            seed = self._model.seeds.get(routed.visitor) or self._promise(routed)
        routed.position = random.getrandbits(64)  # it has no place in a log to tell it from others
        return place(routed, placement, placements, seed)[0]

    def _promise(self, routed: Routed) -> int:
        """Keep to one seed until the log has recorded it."""
        promised = self._promised
        now = routed.arrival
        while promised and next(iter(promised.values()))[1] < now - PROMISE_SECONDS:
            promised.popitem(last=False)
        return promised.setdefault(routed.visitor, (session_of(routed.event) or routed.visitor, now))[0]

    def news(self, request: Event, answer: bytes, now: float) -> list[tuple[int, bytes]]:
        """Return what to tell Visit of the answer that a request was given, whichever worker made it."""
        served = read_answer(answer)
        list_id = ListId.parse(served.id)
        if list_id is None:
            return []
        visitor = visitor_key(request.user, request.session)
        routed = Routed(0, visitor, now if request.time is None else request.time, now, request)
        act = listed(routed, list_id, self._model.placements)
        note = Served(act, served.names(), request.id is not None)
        packet = Packet(self._source, [Note(next(self._positions), now, note)])
        return [(partition_of(visitor or list_id.serial, self._partitions), pack(packet))]
