"""Reads the tables that hold the readings of BMCs: MonSter's, which has one for each metric, and Omnia's."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from psycopg import postgres, sql

from monster.records.bmcs import OldSensor, digest
from monster.records.old_nodes import OldNode
from monster.records.old_readings import Floats, Integers, OldRows
from monster.sources.monster_db.arrays import decode_array
from monster.sources.monster_db.catalogue import TIMESTAMP, EpochPeriod, OldTable
from monster.sources.monster_db.database import OldDatabase
from monster.store.statements import statements

_SQL = statements("old_readings")
OMNIA = "timeseries_metrics"
_OMNIA_COLUMNS = {"id", "context", "label", "value", "system", "time"}
_MONSTER_COLUMNS = {"timestamp", "nodeid", "source", "fqdd", "value"}
_PULL_TABLES = ("fans", "temperatures", "powercontrol")
# The branch quanah-tsdb pulls too, into the schema idrac8. Its other tables hold reduced copies of these.
_QUANAH_TABLES = ("rpmreading", "temperaturereading", "systempowerconsumption", "voltagereading")
_PUSH_SCHEMAS = ("idrac", "idrac9", "idrac9_gpu")
_VALUES = dict.fromkeys(["smallint", "integer", "bigint", "real", "double precision", "numeric"], "numbers")
_VALUES |= {"boolean": "booleans", TIMESTAMP: "times"}
_SEPARATOR = "\x1f"
_TIMES, _INTEGERS, _FLOATS = (postgres.types[name].array_oid for name in ("timestamptz", "int4", "float8"))


def reading_tables(old: OldDatabase, *, pushed: bool) -> list[OldTable]:
    """Gives the tables of the readings that the BMCs pushed, or of those that were polled."""
    return [table for table in old.tables.values() if _is_pushed(table) is pushed]


def unlisted_nodes(old: OldDatabase, listed: Sequence[OldNode]) -> list[OldNode]:
    """Gives a node for each service tag in Omnia's readings that its table of nodes lacks.

    Their nodeids are negative, and the same at each import.
    """
    omnia = [table.identifier for table in reading_tables(old, pushed=True) if table.table == OMNIA]
    tags = {
        tag.strip().upper(): tag.strip()
        for table in omnia
        for (tag,) in old.rows(_SQL["service_tags"].format(table=table))
    }
    unlisted = tags.keys() - {"", *((node.servicetag or "").upper() for node in listed)}
    return [OldNode(-1 - digest(key) % 2**31, servicetag=tags[key]) for key in sorted(unlisted)]


def _is_pushed(table: OldTable) -> bool | None:
    """Gives None for a table that holds no readings."""
    if table.table == OMNIA and table.columns.keys() >= _OMNIA_COLUMNS:
        return True
    if not table.columns.keys() >= _MONSTER_COLUMNS or table.columns["timestamp"] != TIMESTAMP:
        return None
    if table.schema == "idrac8":
        return False if table.table in _QUANAH_TABLES else None
    return table.table not in _PULL_TABLES if table.schema in _PUSH_SCHEMAS else None


class ReadingsReader:
    """Has the old server group a slice's rows by sensor, so that each text is sent once."""

    def __init__(self, old: OldDatabase, tables: Sequence[OldTable]) -> None:
        self._old, self._tables = old, tables
        old.rows(_SQL["group_by_hashing"])
        self._names = {column: self._read_names(column) for column in ("source", "fqdd")}
        definitions = old.tables.get("public.metrics_definition")
        has_units = (
            definitions and definitions.readable and {"metric_id", "units"} <= definitions.columns.keys()
        )
        metrics = old.rows(_SQL["metrics"]) if has_units else []
        self._metrics = {metric.lower(): (metric, units or None) for metric, units in metrics}

    def read(self, period: EpochPeriod) -> Iterator[OldRows]:
        for table in self._tables:
            yield from (self._of_omnia if table.table == OMNIA else self._of_monster)(table, period)

    def times_of(self, rows: OldRows, period: EpochPeriod) -> Integers:
        """Gives the times in a period at which the table of some rows has any of their first node."""
        table = self._old.tables[rows.sensor.origin]
        column, node = (
            ("system", rows.nodes[0]) if isinstance(rows.nodes, list) else ("nodeid", int(rows.nodes[0]))
        )
        query = _SQL["times_of_one_node"].format(
            rows=self._old.between(table, period),
            time=table.time_column,
            node_column=sql.Identifier(column),
            node=node,
        )
        return self._old.arrays(query)[0]

    def _of_monster(self, table: OldTable, period: EpochPeriod) -> Iterator[OldRows]:
        value_type = table.columns["value"]
        column = _SQL[_VALUES[value_type]] if value_type in _VALUES else _texts("value")
        query = _SQL["of_monster"].format(rows=self._old.between(table, period), values=column)
        metric, unit = self._metrics.get(table.table, (None, None))
        blank = OldSensor("", "other", unit, metric=metric, old_schema=table.schema, old_table=table.table)
        for source, fqdd, times, nodes, values in self._old.rows(query):
            sensor = replace(
                blank, old_source=self._name("source", source), old_fqdd=self._name("fqdd", fqdd)
            )
            parsed = values.split(_SEPARATOR) if isinstance(values, str) else _numbers(values, value_type)
            yield OldRows(
                sensor,
                decode_array(times, _TIMES),
                decode_array(nodes, _INTEGERS),
                parsed,
            )

    def _of_omnia(self, table: OldTable, period: EpochPeriod) -> Iterator[OldRows]:
        query = _SQL["of_omnia"].format(
            rows=self._old.between(table, period), tags=_texts("system"), values=_texts("value")
        )
        blank = OldSensor("", "other", None, old_schema=table.schema, old_table=OMNIA)
        for metric, context, label, times, tags, values in self._old.rows(query):
            sensor = replace(blank, metric=metric, old_context=context, old_label=label)
            yield OldRows(
                sensor, decode_array(times, _TIMES), tags.split(_SEPARATOR), values.split(_SEPARATOR)
            )

    def _read_names(self, column: str) -> dict[int, str]:
        table = self._old.tables.get(f"public.{column}")
        if table is None or not {"id", column} <= table.columns.keys():
            return {}
        return dict(self._old.rows(_SQL["names"].format(name=sql.Identifier(column), table=table.identifier)))

    def _name(self, column: str, value: Any) -> str | None:
        """Gives the text of a source or an FQDD. Since 2024, MonSter's tables hold their ids."""
        name: str | None = (
            self._names[column].get(value, f"unknown {value}") if isinstance(value, int) else value
        )
        return name


def _texts(column: str) -> sql.Composed:
    return _SQL["texts"].format(column=sql.Identifier(column))


def _numbers(data: bytes, value_type: str) -> Floats:
    numbers = decode_array(data, _FLOATS)
    if value_type != "real":
        return numbers
    # The BMC wrote 23.4, and not the nearest real, which is 23.399999618530273.
    rounded = numbers.round(3)
    return np.where(rounded.astype(np.float32) == numbers, rounded, numbers)
