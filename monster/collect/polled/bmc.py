"""The BMCs as a source: readings, health and event logs."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from monster.collect.bmc.node_list import NodeList
from monster.collect.bmc.process import FleetProcess
from monster.collect.bmc.targets import NO_ACCOUNT, Hostnames, PolledNodes, listed_hostnames
from monster.collect.hosts import Hosts
from monster.collect.polling import Clock
from monster.collect.source import Source
from monster.errors import DatabaseError, MonsterError, SettingsError
from monster.parse.mapping import HostMapping
from monster.records import Alias, BmcPoll, BmcState, Sensor
from monster.settings import Settings
from monster.sources.bmc.targets import Target
from monster.sources.slurm import hostlists
from monster.store.bmc_writer import write_bmc_poll
from monster.store.bulk import Bulk
from monster.store.poll_log import Writer
from monster.store.session import Session

log = structlog.get_logger()


class LastReadings(NamedTuple):
    """A node's newest polled sample."""

    time: int
    sensors: tuple[Sensor, ...]
    values: tuple[float | None, ...]


class BmcSource(Source[BmcPoll]):
    name = "bmc"
    kind = "bmc"
    poll_type = BmcPoll
    spool_weight = 60
    # Each poll is large, and nearly all of it is new.
    spool_chain_polls = 4
    needs_nodes = True

    def __init__(self, settings: Settings, clock: Clock) -> None:
        super().__init__(settings, clock)
        if not settings.bmc.is_on:
            raise SettingsError(NO_ACCOUNT)
        if not settings.hosts and not settings.host_rules:
            raise SettingsError(
                "a BMC account is set, but nothing says where the BMCs are: give --hosts FILE"
            )
        self.address = f"the BMCs of {settings.cluster}" if settings.cluster else "the BMCs"
        self._hosts = Hosts(settings.hosts, settings.host_rules)
        self._polled = PolledNodes(settings.bmc)
        self._node_list: NodeList | None = None
        # The targets, and what they were worked out from.
        self._targets: list[Target] = []
        self.aliases: Mapping[str, Alias] = {}
        self._mapped: tuple[HostMapping, Hostnames | None] | None = None
        self._process: FleetProcess | None = None
        # Keeps `close`, in another thread, from missing a process that is being started.
        self._process_lock, self._is_closed = threading.Lock(), False
        self._states: Mapping[str, BmcState] = {}
        # By node, for the metrics. Another thread reads it, so it is replaced and never changed.
        self.last_readings: Mapping[str, LastReadings] = {}

    @classmethod
    def interval(cls, settings: Settings) -> int:
        return settings.bmc.interval if settings.bmc.is_on else 0

    @classmethod
    def part(cls, settings: Settings) -> str:
        return settings.bmc.nodes or ""

    def writer(self, session: Session) -> Writer[BmcPoll]:
        self._session = session
        return super().writer(session)

    def read(self, blank: BmcPoll) -> BmcPoll:
        if targets := self._current_targets():
            poll = self._running_process().poll(blank, self.clock(), targets, patient=self.is_last_poll)
        else:
            among = " among those of bmc.nodes" if blank.part else ""
            error = f"no node{among} has both a BMC in the mapping and an account. Run: monster bmc check"
            poll = replace(blank, states={}, error=error)
        if poll.error and not poll.states:
            # It could not begin, and its settings or files may be right by the next poll.
            self.stand_by()
        self._log_changes(poll.states or {})
        self._keep_last_readings(poll)
        is_without_slurm = self._mapped is not None and self._mapped[1] is None
        return replace(poll, aliases=self.aliases) if is_without_slurm else poll

    @staticmethod
    def store(bulk: Bulk, cluster_id: int, poll: BmcPoll) -> None:
        write_bmc_poll(bulk, cluster_id, poll)

    def summary(self, poll: BmcPoll) -> dict[str, int]:
        failing = sum(1 for state in (poll.states or {}).values() if state.error)
        return {"bmcs_read": len({sample.node for sample in poll.samples}), "failing": failing}

    def stand_by(self) -> None:
        if process := self._process:
            process.end()
            self._process = None

    def close(self) -> None:
        with self._process_lock:
            self._is_closed = True
        if process := self._process:
            process.end()

    def take_leftover(self) -> BmcPoll | None:
        process, self._process = self._process, None
        return process.leftover if process else None

    def _running_process(self) -> FleetProcess:
        with self._process_lock:
            if self._is_closed:
                raise MonsterError("the collector is stopping")
            if self._process is None or self._process.has_ended:
                self.stand_by()
                self._process = FleetProcess(self.settings.bmc, self.settings.data_dir)
            return self._process

    def _current_targets(self) -> list[Target]:
        """Gives the same list for as long as the mapping and the nodes are the same."""
        mapping, hostnames = self._hosts.current(), self._hostnames()
        assert mapping is not None
        if self._mapped != (mapping, hostnames):
            self._mapped = mapping, hostnames
            self.aliases = self._polled.aliases(mapping, hostnames)
            self._targets = self._polled.targets(self.aliases, hostnames)
            if hostnames is None:
                log.warning(
                    "no poll of Slurm is stored for this cluster, so the mapping file names its nodes"
                )
        return self._targets

    def _hostnames(self) -> Hostnames | None:
        """Gives Slurm's nodes, or None for a site that collects its BMCs alone."""
        assert self.cluster
        self._node_list = self._node_list or NodeList(self.settings.data_dir, self.cluster)
        if self.snapshot and self.snapshot.nodes:
            self._node_list.update({name: node.config.hostname for name, node in self.snapshot.nodes.items()})
        # After a failure to take the lock, another try would only delay the readings.
        elif self._session.is_open or self.is_last_poll:
            with contextlib.suppress(DatabaseError), self._session.transaction() as bulk:
                self._node_list.update(listed_hostnames(bulk.connection, self.cluster) or {})
        hostnames = self._node_list.hostnames
        if hostnames is None or (not hostnames and self.is_beside_slurm):
            raise MonsterError("the cluster's nodes are not known yet: check Slurm's polls and the database")
        return hostnames or None

    def _log_changes(self, states: Mapping[str, BmcState]) -> None:
        """Logs a line for each kind of new trouble, and one for the BMCs that are read again."""
        before, self._states = self._states, states
        changes = defaultdict(list)
        for node, state in states.items():
            if state.problem != (before[node].problem if node in before else None):
                changes[state.problem].append(node)
        for problem, nodes in changes.items():
            if problem:
                log.warning("BMCs fail", nodes=hostlists.fold(nodes), first_error=states[nodes[0]].error)
            else:
                log.info("BMCs are read again", nodes=hostlists.fold(nodes))
        warned = [
            node
            for node, state in states.items()
            if state.warning and (node not in before or before[node].warning != state.warning)
        ]
        if warned:
            log.warning("BMCs need attention", nodes=hostlists.fold(warned), first=states[warned[0]].warning)

    def _keep_last_readings(self, poll: BmcPoll) -> None:
        sensor_sets, states = poll.sensor_sets or {}, poll.states or {}
        last = {node: readings for node, readings in self.last_readings.items() if node in states}
        for sample in poll.samples:
            time = poll.time + sample.offset_seconds
            last[sample.node] = LastReadings(time, sensor_sets[sample.sensor_set], sample.values)
        self.last_readings = last
