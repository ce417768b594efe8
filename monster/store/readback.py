"""Reads a stored poll back as the Snapshot that it was. Only the views in `monster` are used."""

from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec
from psycopg import sql
from psycopg.rows import class_row, dict_row

from monster.records import (
    Capacity,
    CapacityTotal,
    Node,
    NodeConfig,
    NodeState,
    NodeUse,
    Partition,
    QueueTotal,
    Record,
    Reservation,
    Sample,
    Snapshot,
)
from monster.store.database import Connection
from monster.store.statements import column_list, statements

_SQL = statements("readback")
R = TypeVar("R", bound=Record)
_Fields = dict[str, Any]


class LoggedPoll(NamedTuple):
    """A row of the poll log, for a poll that gave nodes."""

    time: datetime
    interval_seconds: int
    saw_jobs: bool
    api_version: str | None
    slurm_version: str | None
    error: str | None
    rejected: int


def polls_around(
    connection: Connection, cluster: str, time: datetime
) -> tuple[LoggedPoll | None, LoggedPoll | None]:
    """Returns the last poll up to and including `time`, and the first after it."""
    parameters = {"cluster": cluster, "time": time}
    with connection.cursor(row_factory=class_row(LoggedPoll)) as cursor:
        before = cursor.execute(_SQL["poll_until"], parameters).fetchone()
        after = cursor.execute(_SQL["poll_after"], parameters).fetchone()
    return before, after


def read_snapshot(connection: Connection, cluster: str, poll: LoggedPoll) -> Snapshot:
    """Rebuilds a poll's snapshot, with everything but the single jobs, the aliases and the rejections."""
    stored = _PollReader(connection, cluster, poll.time)
    # An interval runs on through a poll that could not read its node, but there is no sample then.
    samples = {row["node"]: _record(Sample, row) for row in stored.rows(_SQL["samples"])}
    gpus = stored.in_force("node_gpu_models", "node", ("gpu_models", "gpu_counts"))
    configs = stored.records(NodeConfig, "node_configs", "node", gpus)
    states = stored.records(NodeState, "node_states", "node")
    totals = stored.totals(CapacityTotal, "capacity")
    # A poll that could not read one node has no totals, but does have the other nodes' capacity.
    has_capacities = totals or (poll.rejected and poll.saw_jobs)
    capacities = stored.records(Capacity, "node_capacity_by_model", "node") if has_capacities else {}
    nodes = {
        name: Node(name, configs[name], states[name], _use(capacities.get(name)))
        for name in samples
        if name in configs
    }
    cores = stored.in_force("reserved_cores", "reservation", ("node_cores",))
    return Snapshot(
        time=int(poll.time.timestamp()),
        interval_seconds=poll.interval_seconds,
        address="the database",
        cluster=cluster,
        api_version=poll.api_version,
        slurm_version=poll.slurm_version,
        error=poll.error,
        nodes=nodes,
        samples=samples,
        capacities={name: capacities[name] for name in nodes} if nodes.keys() <= capacities.keys() else None,
        partitions=stored.records(Partition, "partitions", "partition"),
        reservations=stored.records(Reservation, "reservations", "reservation", cores),
        capacity_totals=totals,
        queue_totals=stored.totals(QueueTotal, "queue"),
    )


class _PollReader:
    """Reads what the views hold for the time of one poll."""

    def __init__(self, connection: Connection, cluster: str, time: datetime) -> None:
        self._cursor = connection.cursor(row_factory=dict_row, binary=True)
        self._parameters = {"cluster": cluster, "time": time}

    def rows(self, query: sql.SQL | sql.Composed) -> list[_Fields]:
        return self._cursor.execute(query, self._parameters).fetchall()

    def in_force(self, view: str, key: str, columns: tuple[str, ...]) -> dict[str, _Fields]:
        """Reads the intervals that hold at the poll's time, by the column `key`."""
        return {row[key]: row for row in self._select("in_force", view, (key, *columns))}

    def records(
        self, kind: type[R], view: str, key: str, extra: dict[str, _Fields] | None = None
    ) -> dict[str, R]:
        """Reads a record from each row in force. `extra` has, by key, the fields that the view lacks."""
        if extra is None:
            rows = self.in_force(view, key, kind.__struct_fields__)
            return {name: _record(kind, row) for name, row in rows.items()}
        if not extra:
            return {}
        extra_fields = next(iter(extra.values()))
        rows = self.in_force(view, key, tuple(f for f in kind.__struct_fields__ if f not in extra_fields))
        return {name: _record(kind, row | extra[name]) for name, row in rows.items()}

    def totals(self, kind: type[R], subject: str) -> tuple[R, ...]:
        """Reads the cluster's and the partitions' totals, from the two views of a subject."""
        fields = kind.__struct_fields__
        whole = self._select("of_poll", f"cluster_{subject}", tuple(f for f in fields if f != "partition"))
        parts = self._select("of_poll", f"partition_{subject}", fields)
        return tuple(_record(kind, {"partition": None} | row) for row in whole + parts)

    def _select(self, statement: str, view: str, columns: tuple[str, ...]) -> list[_Fields]:
        return self.rows(
            _SQL[statement].format(columns=column_list(columns), view=sql.Identifier("monster", view))
        )


def _record(kind: type[R], row: _Fields) -> R:
    values = {name: row[name] for name in kind.__struct_fields__}
    times = {name: int(value.timestamp()) for name, value in values.items() if type(value) is datetime}
    return msgspec.convert(values | times, kind)


def _use(capacity: Capacity | None) -> NodeUse:
    """Works out what was in use on a node from its stored capacity."""
    if capacity is None:
        return NodeUse(cpus=None, memory_mib=None, gpu_counts=(), shards=None, exclusive=False)
    return NodeUse(
        cpus=capacity.allocated_cpus,
        memory_mib=capacity.allocated_memory_mib,
        gpu_counts=capacity.allocated_gpus,
        shards=capacity.allocated_shards,
        exclusive=capacity.cause == "exclusive",
        overallocated_cpus=capacity.overallocated_cpus,
    )
