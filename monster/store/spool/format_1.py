"""Converts a spool of release 0.1, whose records stood by position, and whose polls held the fair shares."""

import contextlib
import sqlite3
import zlib
from typing import Any

import msgspec

from monster.parse.correlate import as_accounted
from monster.records import Job
from monster.store.spool.codec import DECODING_ERRORS, pack
from monster.store.statements import statements

_SQL = {name: statement.as_string() for name, statement in statements("spool_format_1").items()}
_SHARES_INTERVAL = 300
# The fields of each record as that release had them. They must never change.
_FIELDS = {
    "Run": """
        job_id submit_time state flags reason array_job_id array_task_id array_tasks array_task_count
        array_max_running het_job_id het_job_offset sluid name user_id user_name group_id account partition
        qos reservation wckey features licenses command working_directory batch batch_host exclusive
        node_list node_count cpus memory_mib gpus gpu_models gpu_counts shards billing requested_cpus
        requested_memory_mib requested_gpus requested_tres allocated_tres tasks tasks_per_node cpus_per_task
        memory_per_node_mib memory_per_cpu_mib time_limit_minutes deadline eligible_time start_time end_time
        preempt_time resize_time suspend_time seconds_before_suspend restarts exit_code exit_signal
        derived_exit_code estimated polled
    """,
    "Allocation": """
        cpus cpu_ids memory_mib gpus gpu_models gpu_counts gpu_indexes shards suspended estimated accounted
    """,
    "Node": "name config state use",
    "NodeConfig": """
        hostname address cpus system_cpus sockets cores threads memory_mib system_memory_mib gpus gpu_models
        gpu_counts shards gres features partitions architecture operating_system slurm_version boot_time
    """,
    "NodeState": "state flags reason reason_time reason_user reservation",
    "NodeUse": "cpus memory_mib gpu_counts shards exclusive reserved_cpus",
    "Sample": "cpu_load_x100 memory_used_mib power_watts",
    "Alias": "bmc bmc_address service_tag",
    "Capacity": """
        allocated_cpus allocated_memory_mib allocated_gpus allocated_shards reserved_cpus spare_cpus
        spare_memory_mib spare_gpus spare_class cause
    """,
    "Partition": """
        state nodes default_memory_per_cpu_mib default_memory_per_node_mib default_time_minutes
        max_time_minutes exclusive priority_tier qos billing_weights
    """,
    "Reservation": """
        nodes node_cores flags reserved_from reserved_until partition users accounts tres
    """,
    "CapacityTotal": """
        partition resource gpu_model allocated idle unallocatable reserved maintenance powered_down down
        lacking_cpus lacking_memory lacking_gpus held_exclusively overallocated sinfo_other
    """,
    "QueueTotal": "partition state reason jobs cpus memory_mib gpus",
    "Diagnostics": """
        slurm_time counting_since jobs_started threads agent_queue dbd_queue last_cycle_microseconds
        mean_cycle_microseconds cycles_per_minute last_backfill_microseconds mean_backfill_microseconds
        mean_backfill_depth backfilled_since_start backfilled_since_reset backfilled_components
    """,
    "FairShare": "account parent normalized_shares effective_usage factor",
    "Rejection": "kind identity reason excerpt",
}
_NAMES = {record: fields.split() for record, fields in _FIELDS.items()}
_MAPPINGS = {
    "samples": "Sample",
    "aliases": "Alias",
    "capacities": "Capacity",
    "partitions": "Partition",
    "reservations": "Reservation",
}
_LISTS = {"rejections": "Rejection", "capacity_totals": "CapacityTotal", "queue_totals": "QueueTotal"}

Fields = dict[str, Any]


def convert_entries(file: sqlite3.Connection) -> None:
    """Converts the whole file within the caller's transaction. An entry that is damaged stays as it is."""
    for name, statement in _SQL.items():
        if name.startswith("alter_"):
            file.execute(statement)
    for (entry_id,) in file.execute(_SQL["ids"]).fetchall():
        (data,) = file.execute(_SQL["entry"], {"id": entry_id}).fetchone()
        with contextlib.suppress(*DECODING_ERRORS, ValueError):
            entry = msgspec.msgpack.decode(zlib.decompress(data))
            snapshot, shares = _split(entry["changed"])
            file.execute(_SQL["replace_entry"], {"id": entry_id, "data": pack(entry | {"changed": snapshot})})
            if shares:
                file.execute(
                    _SQL["add_shares"], {"id": entry_id, "data": pack({"changed": shares, "removed": {}})}
                )


def _split(old: Fields) -> tuple[Fields, Fields | None]:
    """Gives an old poll as one of slurmctld, and one of the fair shares if it has them."""
    snapshot = dict(old)
    snapshot["address"], accounts = snapshot.pop("source"), snapshot.pop("fair_shares")
    for part, record in _MAPPINGS.items():
        snapshot[part] = old[part] and {key: _named(record, each) for key, each in old[part].items()}
    for part, record in _LISTS.items():
        snapshot[part] = [_named(record, each) for each in old[part]]
    snapshot["nodes"] = old["nodes"] and {name: _node(each) for name, each in old["nodes"].items()}
    snapshot["jobs"] = old["jobs"] and {job_id: _job(*each) for job_id, each in old["jobs"].items()}
    snapshot["diagnostics"] = old["diagnostics"] and _named("Diagnostics", old["diagnostics"])
    if accounts is None:
        return snapshot, None
    shares = {name: snapshot[name] for name in ("time", "address", "cluster")}
    shares["interval_seconds"] = _SHARES_INTERVAL
    shares["accounts"] = [_named("FairShare", each) for each in accounts]
    return snapshot, shares


def _named(record: str, values: list[Any]) -> Fields:
    return dict(zip(_NAMES[record], values, strict=True))


def _node(values: list[Any]) -> Fields:
    node = _named("Node", values)
    parts = {"config": "NodeConfig", "state": "NodeState", "use": "NodeUse"}
    return node | {part: _named(record, node[part]) for part, record in parts.items()}


def _job(run: list[Any], allocations: dict[str, list[Any]]) -> Job:
    held = {node: _named("Allocation", each) for node, each in allocations.items()}
    job = msgspec.convert({"run": _named("Run", run), "allocations": held}, Job)
    # That release stored billing and CPUs as slurmctld gives them, and not as Slurm charges them.
    return as_accounted(job)
