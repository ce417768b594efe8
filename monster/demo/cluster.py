"""A seeded, event-driven Slurm cluster."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from monster.demo.controller import Controller
from monster.demo.hardware import node_counts
from monster.demo.history import History
from monster.demo.nodes import Node
from monster.demo.outages import Outages
from monster.demo.pools import Pool
from monster.demo.rates import Rates
from monster.demo.run_planner import RunPlanner
from monster.demo.timeline import Timeline
from monster.demo.workload import Workload
from monster.errors import SettingsError

__all__ = ["Cluster", "Rates"]

_USUAL_RATES = Rates()
_UNMAPPED_EVERY = 20
_MIN_RACKS, _MAX_NODES_PER_RACK = 4, 40
_WARRANTY_YEARS = 5


class Cluster:
    """A cluster that is already busy at `start`, in epoch seconds, with roughly `jobs` live records.

    With `record=False` the history stays empty, and memory flat.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        start: int,
        nodes: int = 48,
        jobs: int = 200,
        name: str = "demo",
        rates: Rates = _USUAL_RATES,
        record: bool = True,
    ) -> None:
        if nodes < 1 or jobs < 0:
            raise SettingsError("a simulated cluster needs at least one node, and zero or more jobs")
        self.name = name
        self.rates = rates
        self.history = History(record)
        origin = start - round(2 * rates.job_seconds)
        self._timeline = Timeline(seed, origin=origin, opening=start)

        self.nodes: list[Node] = []
        pools = {}
        for kind, count in node_counts(nodes).items():
            width = max(2, len(str(count)))
            members = [Node(kind, f"{n + 1:0{width}}", len(self.nodes) + n, origin) for n in range(count)]
            pools[kind] = Pool(kind, members)
            self.nodes += members

        controller = Controller(self._timeline, rates, pools, self.history)
        controller.on_start = RunPlanner(controller).plan
        self.jobs = controller.table
        self.accounting = controller.accounting
        outages = Outages(controller)
        self.reservations = outages.reservations
        outages.begin()
        for node in self.nodes:
            if node.in_service:
                self.history.note_node(node, origin)
        Workload(controller, jobs).begin()
        self.advance(start)

    @property
    def now(self) -> int:
        return self._timeline.now

    def advance(self, to: int) -> None:
        """Runs every event up to and including the second `to`. A time in the past changes nothing."""
        self._timeline.run(to)

    def bmc_addresses(self) -> dict[Node, str]:
        """Gives the mapped nodes. Like a real mapping this misses a few, and the cloud."""
        # Both ranges are reserved for documentation.
        return {
            node: f"192.0.2.{number}" if number < 255 else f"2001:db8::{number >> 16:x}:{number & 0xFFFF:x}"
            for number, node in enumerate(self.nodes, start=1)
            if number % _UNMAPPED_EVERY and not node.kind.cloud
        }

    def hosts_csv(self, addresses: Mapping[Node, str] | None = None) -> str:
        """Writes the mapping of hostnames to BMCs, racks and dates, with its usual addresses or these."""
        lines = ["hostname,bmc,bmc_address,service_tag,rack,purchased,warranty_end"]
        opening = datetime.fromtimestamp(self._timeline.opening, UTC).date()
        rack_size = min(math.ceil(len(self.nodes) / _MIN_RACKS), _MAX_NODES_PER_RACK)
        for node, address in (addresses or self.bmc_addresses()).items():
            purchased = (opening - timedelta(node.kind.age_days)).replace(day=1)
            warranty_end = purchased.replace(year=purchased.year + _WARRANTY_YEARS)
            names = f"{node.hostname},idrac-{node.name},{address},{node.service_tag}"
            lines.append(f"{names},r{node.index // rack_size + 1:02},{purchased},{warranty_end}")
        return "\n".join(lines) + "\n"
