"""Where a job fits among the nodes of one kind."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain, islice

from monster.demo.hardware import Kind
from monster.demo.jobs import Job
from monster.demo.nodes import Node, Share

# Looking only at the nodes that changed last keeps a placement's cost the same at any cluster size.
_BUSY_NODES_TRIED = 16


class Pool:
    """The nodes of one kind, and the jobs that wait for them."""

    def __init__(self, kind: Kind, nodes: Sequence[Node]) -> None:
        self.kind = kind
        self.nodes = nodes
        self.live_jobs = 0
        # Dictionaries serve as ordered sets: a real set's order would differ between processes.
        self.queue: OrderedDict[Job, None] = OrderedDict()
        self._idle = OrderedDict.fromkeys(nodes)
        self._partly_free: OrderedDict[Node, None] = OrderedDict()

    def refile(self, node: Node) -> None:
        """To be called after any change to what the node can take."""
        self._idle.pop(node, None)
        self._partly_free.pop(node, None)
        if node.in_service and node.free_cores:
            (self._partly_free if node.shares else self._idle)[node] = None

    def place(self, jobs: Sequence[Job]) -> list[list[Share]] | None:
        """Each job's shares in node order, all on different nodes. None unless all of them fit."""
        busy = islice(reversed(self._partly_free), 0 if jobs[0].request.exclusive else _BUSY_NODES_TRIED)
        candidates = list(chain(busy, islice(self._idle, sum(len(job.request.needs) for job in jobs))))
        placements = []
        for job in jobs:
            shares = []
            for need in job.request.needs:
                for node in candidates:
                    if share := node.offer(need):
                        break
                else:
                    return None
                candidates.remove(node)
                shares.append(share)
            placements.append(sorted(shares, key=lambda share: share.node.index))
        return placements
