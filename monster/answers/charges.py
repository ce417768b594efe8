"""Answers `monster usage`: the lines of the SQL function `charges`, with their subtotals and caveats."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import dict_row

from monster.answers.charge_filters import Filter, left_out, unmatched
from monster.answers.names import natural_key, require_known, split_names, suggest_names
from monster.answers.period import Period
from monster.answers.rows import Row, sum_known
from monster.errors import MonsterError, SettingsError
from monster.settings.rates import PriceList
from monster.store.database import Connection
from monster.store.rates import as_parameter
from monster.store.statements import statements

_SQL = statements("charges")
UNITS = ("day", "week", "month")
# The field of each other thing that --by takes.
GROUP_FIELDS = {
    "cluster": "cluster",
    "account": "account",
    "user": "user_name",
    "qos": "qos",
    "partition": "partition",
    "wckey": "wckey",
    "comment": "comment",
    "gpu_model": "gpu_model",
}
AMOUNTS = ("cpu_hours", "memory_gib_hours", "gpu_hours", "billing_hours", "shard_hours", "kwh")
_SPELLINGS = {"user_name": "user", "gpu": "gpu_model", "model": "gpu_model"}
_KINDS = ("use", "unused_reservation", "node_failure", "preemption")


@dataclass(frozen=True, kw_only=True)
class Question:
    """What to add up. A filter that is None takes all. Without `prices`, the stored rates apply."""

    period: Period
    clusters: list[str]
    zone: str
    by: list[str]
    tree: bool
    accounts: list[str] | None
    users: list[str] | None
    partitions: list[str] | None
    qos: list[str] | None
    prices: PriceList | None

    @property
    def filters(self) -> list[Filter]:
        """Those that were given."""
        given = (
            ("account", "account", self.accounts),
            ("user", "user_name", self.users),
            ("partition", "partition", self.partitions),
            ("QOS", "qos", self.qos),
        )
        return [Filter(noun, field, names) for noun, field, names in given if names]


class Charges(NamedTuple):
    # With a tree, each account's subtotal comes before what it adds up.
    rows: list[Row]
    total: Row
    caveats: list[Row]
    rates: list[Row]
    # Whether the database has rates, and they are not those that were used.
    stored_rates_differ: bool
    # The least share of a cluster's node-time that has readings of power. None if no job has energy.
    energy_coverage: float | None
    # A note on each name of a filter, and each cluster of a rate, that matches nothing.
    unmatched_names: list[str]


def parse_grouping(text: str) -> list[str]:
    """Reads --by."""
    typed = (name.lower().replace("-", "_").replace(" ", "_") for name in split_names(text) or ())
    names = list(dict.fromkeys(_SPELLINGS.get(name, name) for name in typed))
    require_known("grouping", names, [*GROUP_FIELDS, *UNITS])
    if len(set(names) & set(UNITS)) > 1:
        raise SettingsError("give --by only one of day, week and month")
    return names


def read_charges(connection: Connection, question: Question) -> Charges:
    def query(statement: str, **more: Any) -> list[Row]:
        parameters = vars(question) | question.period._asdict() | {"prices": as_parameter(question.prices)}
        cursor = connection.cursor(row_factory=dict_row)
        return list(cursor.execute(_SQL[statement], parameters | more))

    try:
        lines = query("lines", by=[*question.by, "tree"] if question.tree else question.by)
    except psycopg.errors.InsufficientPrivilege as error:
        raise MonsterError(error.diag.message_primary) from None
    if len({line["currency"] for line in lines}) > 1:
        raise SettingsError(
            "these clusters' rates are in different currencies, or only some have rates, so their costs "
            "cannot be added up: give one cluster at a time, or set the same rates for all"
        )
    total = add_up(lines, "total")
    rates, stored = query("rates"), query("rates", prices=None)
    with_stored = {rate["cluster"] for rate in stored}
    in_use = query("names_in_use") if question.filters else []
    caveats = query("caveats", needs_tree=question.tree or question.accounts is not None)
    return Charges(
        rows=list(_with_subtotals(lines, question.by)) if question.tree else _sorted(lines, question.by),
        total=total,
        caveats=[*caveats, *left_out(question.filters, in_use)],
        rates=rates,
        stored_rates_differ=stored != [rate for rate in rates if rate["cluster"] in with_stored],
        energy_coverage=None if total["kwh"] is None else query("energy_coverage")[0]["coverage"],
        unmatched_names=[
            *unmatched(question.filters, in_use),
            *_unknown_clusters(connection, question.prices),
        ],
    )


def _unknown_clusters(connection: Connection, prices: PriceList | None) -> Iterator[str]:
    """Gives a note for each rate's cluster that is not stored. If it is misspelt, other rates apply."""
    stored = {name for (name,) in connection.execute(statements("cluster_choice")["clusters"])}
    named = {rate["cluster"] for rate in prices["rates"] if rate["cluster"]} if prices else set()
    for name in sorted(named - stored):
        yield f"A rate is for the cluster {name!r}, which is not stored{suggest_names(name, stored)}"


def add_up(lines: Sequence[Row], kind: str, **fields: Any) -> Row:
    """Makes a row for the sum of some lines. As in SQL, a sum that lacks something is None in place of 0."""
    incomplete = sorted({name for line in lines for name in line["incomplete"]})
    sums = {name: sum_known(lines, name) for name in (*AMOUNTS, "cost")}
    return {
        **dict.fromkeys([*GROUP_FIELDS.values(), "path", "start_time", "end_time"]),
        **{name: (amount or None) if name in incomplete else amount for name, amount in sums.items()},
        "kind": kind,
        "currency": lines[0]["currency"] if lines else None,
        "rates": sorted({rate for line in lines for rate in line["rates"]}),
        "incomplete": incomplete,
        **fields,
    }


def _name_key(name: str | None) -> tuple[object, ...]:
    return name is None, natural_key(name or "")


def _sorted(lines: Sequence[Row], by: Sequence[str]) -> list[Row]:
    def place(line: Row) -> tuple[object, ...]:
        groups = (line["start_time"] if name in UNITS else _name_key(line[GROUP_FIELDS[name]]) for name in by)
        return *groups, _KINDS.index(line["kind"])

    return sorted(lines, key=place)


def _with_subtotals(lines: Sequence[Row], by: Sequence[str]) -> Iterator[Row]:
    """Gives a tree for each cluster and each day, week or month that the lines are grouped by."""
    trees = defaultdict(list)
    for line in _sorted(lines, [name for name in by if name in ("cluster", *UNITS)] + list(by)):
        trees[line["cluster"], line["start_time"]].append(line)
    for tree in trees.values():
        yield from _branch(tree, 1)


def _branch(lines: Sequence[Row], depth: int) -> Iterator[Row]:
    """Gives an account's subtotal, its own lines, and then each account below it in the same way."""
    path = lines[0]["path"][:depth]
    shared = {name: lines[0][name] for name in ("cluster", "start_time", "end_time")}
    yield add_up(lines, "subtotal", path=path, account=path[-1], **shared)
    children = defaultdict(list)
    for line in lines:
        if len(line["path"]) == depth:
            yield line
        else:
            children[line["path"][depth]].append(line)
    for name in sorted(children, key=_name_key):
        yield from _branch(children[name], depth + 1)
