"""What takes simulated nodes out of service: failures, drains and reservations."""

import itertools
import math
from collections.abc import Sequence

from monster.demo.controller import Controller
from monster.demo.jobs import NODE_DOWN
from monster.demo.nodes import Node, Reservation
from monster.demo.rates import DAY
from monster.demo.run_planner import REQUEUE_DELAY_SECONDS, can_requeue

NOT_RESPONDING = "Not responding"
_FAILURE_REASONS = (NOT_RESPONDING, NOT_RESPONDING, "power supply", "kernel panic")
_DRAIN_REASONS = ("ECC errors", "health check: /scratch not mounted", "link flapping", "Kill task failed")
# One node in so many is weak: relapses strike only those.
_WEAK_EVERY = 16


class Outages:
    def __init__(self, controller: Controller) -> None:
        self.reservations: list[Reservation] = []
        self._controller = controller
        self._timeline = controller.timeline
        self._rates = controller.rates
        self._pools = [pool for pool in controller.pools.values() if not pool.kind.cloud]
        self._nodes = [node for pool in self._pools for node in pool.nodes]
        self._weak_nodes = self._nodes[::-_WEAK_EVERY][1:] or self._nodes
        self._numbers = itertools.count(1)

    def begin(self) -> None:
        rates, count = self._rates, len(self._nodes)
        for per_day, strike in ((rates.node_failures, self._fail), (rates.drains, self._drain)):
            # Begin with as many nodes out as there usually are, but spare a small cluster.
            for _ in range(min(math.ceil(count * per_day * rates.outage_seconds / DAY), count // 20)):
                strike()
        self._timeline.repeat(lambda: count * rates.node_failures / DAY, self._fail)
        self._timeline.repeat(lambda: count * rates.drains / DAY, self._drain)
        self._timeline.repeat(lambda: rates.reservations / DAY, self._reserve)

    def _fail(self) -> None:
        # Turning requeues off turns these off too.
        requeued_share = 0.5 if self._rates.requeue else 0
        if node := self._take_out(_FAILURE_REASONS, down=True):
            for job in dict.fromkeys(self._controller.jobs_on(node)):
                if can_requeue(job, self._timeline.now) and self._timeline.chance(requeued_share):
                    self._controller.requeue(job, REQUEUE_DELAY_SECONDS, NODE_DOWN)
                else:
                    self._controller.finish(job, "NODE_FAIL", NODE_DOWN)

    def _drain(self) -> None:
        self._take_out(_DRAIN_REASONS, down=False)

    def _take_out(self, reasons: Sequence[str], *, down: bool) -> Node | None:
        """Downs or drains a random node, and plans its repair. Gives None if that node is already out."""
        # Nothing is drawn at a rate of zero, which keeps the history of each seed as it is.
        relapse = self._rates.relapses > 0 and self._timeline.chance(self._rates.relapses)
        node = self._timeline.random.choice(self._weak_nodes if relapse else self._nodes)
        if node.reason:
            return None
        node.set_down(down, self._timeline.now)
        node.drain = not down
        node.reason, node.reason_time = self._timeline.random.choice(reasons), self._timeline.now
        self._changed([node])
        self._timeline.at(self._timeline.random_time(self._rates.outage_seconds), self._repair, node)
        return node

    def _repair(self, node: Node) -> None:
        if node.down:
            node.boot_time = self._timeline.now
        node.set_down(False, self._timeline.now)
        node.drain = False
        node.reason, node.reason_time = "", 0
        self._changed([node])

    def _reserve(self) -> None:
        timeline = self._timeline
        (pool,) = timeline.random.choices(self._pools, [len(pool.nodes) for pool in self._pools])
        booked = {node for reservation in self.reservations for node in reservation.nodes}
        first = timeline.random.randrange(len(pool.nodes))
        rack = pool.nodes[first : first + math.ceil(len(pool.nodes) / 6)]
        nodes = [node for node in rack if node not in booked]
        if not nodes:
            return
        maintenance = timeline.chance(0.5)
        name = f"{'maintenance' if maintenance else 'course'}{next(self._numbers)}"
        start = timeline.random_time(self._rates.outage_seconds)
        end = start + math.ceil(self._rates.outage_seconds * timeline.random.uniform(0.5, 1.5))
        reservation = Reservation(name, nodes, start, end, maintenance)
        self.reservations.append(reservation)
        timeline.at(start, self._set_reservation, nodes, reservation)
        timeline.at(end, self._set_reservation, nodes, None)
        timeline.at(end, self.reservations.remove, reservation)

    def _set_reservation(self, nodes: Sequence[Node], reservation: Reservation | None) -> None:
        for node in nodes:
            node.reservation = reservation
        self._changed(nodes)

    def _changed(self, nodes: Sequence[Node]) -> None:
        pool = self._controller.pools[nodes[0].kind]
        for node in nodes:
            pool.update_availability(node)
            self._controller.history.note_node(node, self._timeline.now)
        self._controller.schedule(pool)
