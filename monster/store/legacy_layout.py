"""Writes the queries of the views with MonSter's names, with the columns and types of the imported tables."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence

from psycopg import sql

from monster.store.bulk import table_name
from monster.store.statements import column_list, statements

# For each table, such as "slurm.state", the types of its columns, in their order.
OldColumns = Mapping[str, Mapping[str, str]]

LEGACY_VIEWS = statements("legacy_views")
# The views that hold node ids under the names of MonSter's own tables.
CORE_VIEWS = ["public.nodes", *(name for name in LEGACY_VIEWS if name.startswith("slurm."))]
_NODE_COLUMNS = (
    *("nodeid", "hostname", "servicetag", "os_ip_addr", "bmc_ip_addr", "uuid", "serialnumber", "model"),
    *("manufacturer", "processormodel", "processorcount", "logicalprocessorcount", "totalsystemmemorygib"),
    *("bmcmodel", "bmcfirmwareversion", "status"),
)
_DEFINITION_COLUMNS = (
    *("id", "metric_id", "metric_name", "description", "metric_type", "metric_data_type", "units"),
    *("accuracy", "sensing_interval", "discrete_values", "data_type"),
)
# The metrics that have a view without any import, and their units.
_PULLED = {"Fans": "RPM", "Temperatures": "Cel", "PowerControl": "Watts"}
_PUSHED = {
    **dict.fromkeys(("SystemPowerConsumption", "SystemInputPower", "TotalCPUPower", "TotalMemoryPower"), "W"),
    **dict.fromkeys(("CPUUsage", "MemoryUsage", "GPUUsage", "GPUMemoryUsage"), "%"),
    "CPUPower": "W",
    "DRAMPwr": None,
    "PowerConsumption": "mW",
    "TemperatureReading": "Cel",
    "RPMReading": "RPM",
}
_NODE_STATES = {"integer": "number", "text": "word", "text[]": "list"}
_VALUE_TYPES = ("integer", "bigint", "real", "boolean", "text", "timestamp")
# Older branches of MonSter number the schema, as in idrac9_gpu.
_READINGS_TABLE = re.compile(r"idrac[a-z0-9_]*\.[a-z_][a-z0-9_]*")


def has_view(table: str, columns: Mapping[str, str]) -> bool:
    """Says whether a view can take the place of an old table."""
    if _READINGS_TABLE.fullmatch(table):
        return {"timestamp", "nodeid", "value"} <= columns.keys()
    return table in LEGACY_VIEWS


def merged(stored: OldColumns, imported: OldColumns) -> OldColumns:
    """Gives the layout of two databases. Where both have a table, it is that of the later MonSter."""
    return {
        name: max((each[name] for each in (stored, imported) if name in each), key=_recency)
        for name in {**stored, **imported}
    }


def view_queries(layout: OldColumns) -> dict[str, sql.Composed]:
    """Gives the query of each view, by its name. Without a layout, those of release 0.1 are as they were."""
    node_state = layout.get("slurm.state", {}).get("value", "integer")
    job_state = layout.get("slurm.jobs", {}).get("job_state")
    parts = {
        "node_state": LEGACY_VIEWS[f"node_state_as_{_NODE_STATES.get(node_state, 'number')}"],
        "job_state": LEGACY_VIEWS["job_state_as_list" if job_state == "text[]" else "job_state_as_word"],
        "states_at_polls": _at_polls("node_states"),
        "allocations_at_polls": _at_polls("allocations"),
        "imported": bool(job_state),
        "unset": 0 if job_state else None,
        "unset_text": "" if job_state else None,
        "unset_request": 0 if job_state == "text[]" else None,
        "readings": LEGACY_VIEWS["readings"].format(table=None),
        "usual": _usual_definitions(),
    }
    known = {"public.nodes": _NODE_COLUMNS, "public.metrics_definition": _DEFINITION_COLUMNS}
    queries = {
        name: query.format(columns=_in_old_order(known.get(name, ()), layout.get(name, {})), **parts)
        for name, query in LEGACY_VIEWS.items()
        if name.startswith(("public.", "slurm."))
    }
    imported = {name: columns for name, columns in layout.items() if _READINGS_TABLE.fullmatch(name)}
    # The views of metrics that were not imported have ids, or texts, as those that were.
    names = max(imported.values(), key=_recency, default={"fqdd": "integer", "source": "integer"})
    usual = {
        f"idrac.{metric.lower()}": {**names, "value": "integer" if metric in _PULLED else "real"}
        for metric in (*_PULLED, *_PUSHED)
    }
    return queries | {name: _readings(name, columns) for name, columns in (usual | imported).items()}


def _recency(columns: Mapping[str, str]) -> tuple[bool, bool, bool, int]:
    states = (columns.get("value"), columns.get("job_state"))
    return columns.get("fqdd") == "integer", "text[]" in states, states[0] == "text", len(columns)


def _in_old_order(known: Sequence[str], old: Mapping[str, str]) -> sql.Composed:
    return column_list(dict.fromkeys([*(name for name in old if name in known), *known]))


def _at_polls(intervals: str) -> sql.Composed:
    tables = {each: table_name(f"{intervals}_{each}") for each in ("open", "closed")}
    # A branch for each kind of poll, since the planner has no statistics of a union.
    return sql.SQL(" UNION ALL ").join(
        LEGACY_VIEWS["at_polls"].format(polls=LEGACY_VIEWS[polls], since=since, until=until, **tables)
        for polls in ("own_polls", "old_polls")
        for since, until in itertools.pairwise(("-infinity", LEGACY_VIEWS["recent"], "infinity"))
    )


def _readings(name: str, columns: Mapping[str, str]) -> sql.Composed:
    value_type = columns["value"].split()[0]
    schema, table = name.split(".")
    return LEGACY_VIEWS["idrac.*"].format(
        schema=schema,
        readings=LEGACY_VIEWS["readings"].format(table=table),
        value=LEGACY_VIEWS[f"value_as_{value_type if value_type in _VALUE_TYPES else 'double'}"],
        **{
            each: sql.Identifier(f"{each}_id" if columns.get(each) == "integer" else each)
            for each in ("source", "fqdd")
        },
    )


def _usual_definitions() -> str:
    return json.dumps(
        [
            {"metric_id": metric, "units": units, "metric_data_type": kind, "data_type": column_type}
            for metrics, kind, column_type in ((_PULLED, "Integer", "INT"), (_PUSHED, "Decimal", "REAL"))
            for metric, units in metrics.items()
        ]
    )
