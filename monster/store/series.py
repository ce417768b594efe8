"""Declares every series: a table whose rows are ordered by time, and expire.

Hypertables, compression, rollups, retention and the writing of records all follow from this list. A series'
table has a column `cluster_id`, by which `db copy` and `db drop-cluster` find it.
"""

from dataclasses import KW_ONLY, dataclass

from monster.records import CapacityTotal, Diagnostics, FairShare, QueueTotal, Record, Sample

# What a series can follow, besides the name of any other polled source.
SLURM = "slurm"
# Polls and accounting both write runs, under the same lock as the polls of slurmctld.
RUNS = "runs"
BMC = "bmc"
POLICY = "policy"
# The rows of each source follow that source.
EACH_SOURCE = "each source"


@dataclass(frozen=True)
class Chunking:
    """How TimescaleDB divides a table by time, and how it groups and sorts rows to compress them."""

    # Long chunks keep a query over years from opening thousands of tables.
    days: int
    segment_by: str
    order_by: str = "time"


@dataclass(frozen=True)
class Series:
    """A table in schema monster_data, and how it is kept."""

    table: str
    _: KW_ONLY
    # The source under whose mark and lock it is rolled up and pruned.
    follows: str
    # The source whose polls give its rows, if that is another one.
    written_by: str | None = None
    # Its fields are the table's columns, besides `time` and `cluster_id`.
    record: type[Record] | None = None
    time_column: str = "time"
    # Without this, it stays a plain table.
    chunking: Chunking | None = None
    # For each NAME, the table hourly_NAME stores the results of the SQL function NAME_by_hour.
    rollups: tuple[str, ...] = ()
    # Whether retention deletes its rows by their time alone.
    expires: bool = True


def _closed_intervals(table: str, order_by: str) -> Series:
    chunking = Chunking(28, "cluster_id", order_by)
    return Series(table, follows=SLURM, time_column="end_time", chunking=chunking)


SERIES = [
    Series("polls", follows=SLURM, rollups=("coverage",)),
    Series("rejections", follows=SLURM),
    Series("source_polls", follows=EACH_SOURCE),
    # A row holds a block of nodes, with an array for each field.
    SAMPLES := Series(
        "samples", follows=SLURM, record=Sample, chunking=Chunking(7, "cluster_id, sample_block")
    ),
    CAPACITY_TOTALS := Series(
        "capacity_totals",
        follows=SLURM,
        record=CapacityTotal,
        chunking=Chunking(7, "cluster_id, partition, resource, gpu_model"),
        rollups=("capacity",),
    ),
    QUEUE_TOTALS := Series(
        "queue_totals",
        follows=SLURM,
        record=QueueTotal,
        chunking=Chunking(7, "cluster_id, partition, state, reason"),
        rollups=("queue",),
    ),
    DIAGNOSTICS := Series(
        "diagnostics", follows=SLURM, record=Diagnostics, chunking=Chunking(28, "cluster_id")
    ),
    # It follows slurmctld's polls, so that it expires even after Slurm has stopped offering shares.
    FAIR_SHARES := Series(
        "fair_shares",
        follows=SLURM,
        written_by="shares",
        record=FairShare,
        chunking=Chunking(28, "cluster_id, account"),
    ),
    _closed_intervals("waits_closed", "end_time, job_id"),
    _closed_intervals("node_states_closed", "end_time, node_id"),
    _closed_intervals("node_capacities_closed", "end_time, node_id"),
    # A row holds all readings of one node.
    BMC_SAMPLES := Series(
        "bmc_samples", follows=BMC, chunking=Chunking(3, "cluster_id, node_id"), rollups=("sensors",)
    ),
    BMC_PUSHED_SAMPLES := Series(
        "bmc_pushed_samples", follows=BMC, chunking=Chunking(3, "cluster_id, node_id, sensor_set")
    ),
    Series("bmc_states", follows=BMC, time_column="end_time"),
    # Retention deletes a run together with its allocations: see pruned_runs.py.
    Series(
        "jobs", follows=RUNS, time_column="end_time", rollups=("starts", "ends", "reserved"), expires=False
    ),
    Series(
        "allocations_closed",
        follows=RUNS,
        time_column="end_time",
        chunking=Chunking(28, "cluster_id", "end_time, job_id, node_id"),
        rollups=("usage",),
        expires=False,
    ),
]


def rollups_following(mark: str) -> list[str]:
    """Names the rollups that follow a source, or RUNS."""
    return [rollup for series in SERIES if series.follows == mark for rollup in series.rollups]


def other_sources() -> list[str]:
    """Names the sources besides slurmctld that some series follows."""
    return sorted({series.follows for series in SERIES} - {SLURM, RUNS, EACH_SOURCE})
