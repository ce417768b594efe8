"""Where a job fits among the nodes of one kind."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain, islice

from monster.demo.hardware import NodeKind
from monster.demo.jobs import Job
from monster.demo.nodes import Allocation, Node

# Looking only at the nodes that changed last keeps a placement's cost the same at any cluster size.
_BUSY_NODES_TRIED = 16


class Pool:
    """The nodes of one kind, and the jobs that wait for them."""

    def __init__(self, kind: NodeKind, nodes: Sequence[Node]) -> None:
        self.kind = kind
        self.nodes = nodes
        self.live_jobs = 0
        # Dictionaries serve as ordered sets: a real set's order would differ between processes.
        self.queue: OrderedDict[Job, None] = OrderedDict()
        self._idle = OrderedDict.fromkeys(nodes)
        self._partly_free: OrderedDict[Node, None] = OrderedDict()

    def update_availability(self, node: Node) -> None:
        """Files a node as idle, partly free or neither. Call it after any change to what it can take."""
        self._idle.pop(node, None)
        self._partly_free.pop(node, None)
        if node.in_service and node.free_cores:
            available = self._partly_free if node.allocations else self._idle
            available[node] = None

    def place(self, jobs: Sequence[Job]) -> list[list[Allocation]] | None:
        """Finds each job's allocations in node order, all on different nodes, or None unless all fit."""
        busy = islice(reversed(self._partly_free), 0 if jobs[0].request.exclusive else _BUSY_NODES_TRIED)
        candidates = list(chain(busy, islice(self._idle, sum(len(job.request.needs) for job in jobs))))
        placements = []
        for job in jobs:
            allocations = []
            for need in job.request.needs:
                for node in candidates:
                    if allocation := node.offer(need):
                        break
                else:
                    return None
                candidates.remove(node)
                allocations.append(allocation)
            placements.append(sorted(allocations, key=lambda allocation: allocation.node.index))
        return placements
