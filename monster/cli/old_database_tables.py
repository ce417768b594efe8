"""Prints the plan and the result of `monster import --from-monster`."""

from datetime import UTC, datetime

from monster.answers.rows import ResultSet, Row
from monster.cli.layout import UNKNOWN, TableColumn
from monster.cli.output import Output
from monster.collect.conversion.converter import STORED, Tally
from monster.collect.conversion.plan import Contents, Plan
from monster.sources.monster_db.catalogue import EpochPeriod
from monster.sources.monster_db.database import OldDatabase

_NOT_CONVERTED = "not converted"
_TABLE = TableColumn("Table", lambda row: row["table"])


def print_plan(output: Output, old: OldDatabase, contents: Contents, plan: Plan) -> None:
    def row(table: str, action: str, period: EpochPeriod | None = None) -> Row:
        since, until = (datetime.fromtimestamp(time, UTC) for time in period) if period else (None, None)
        return {"table": table, "action": action, "start_time": since, "end_time": until}

    def moment(title: str, field: str) -> TableColumn:
        return TableColumn(title, lambda row: output.format_time(row[field]) if row[field] else UNKNOWN)

    rows = [row(name, "convert") for name in contents.metadata]
    for converter in contents.converters:
        for table in converter.tables:
            period = converter.extent(
                table, EpochPeriod(plan.read_until.get(table.name, 0), old.opened_time + 1)
            )
            rows.append(row(table.name, "convert" if period else "nothing new", period))
    rows += [row(name, _NOT_CONVERTED) for name in contents.not_converted]
    columns = [_TABLE, TableColumn("Action", lambda row: row["action"])]
    columns += [moment("From", "start_time"), moment("To", "end_time")]
    output.print_rows(ResultSet(["table", "action", "start_time", "end_time"], rows), columns)
    output.finish()


def print_tally(output: Output, contents: Contents, tally: Tally) -> None:
    """A table that is not converted is not read either, so its counts are unknown."""
    rows: list[Row] = []
    for name in [*contents.metadata, *(table.name for each in contents.converters for table in each.tables)]:
        reasons = {why: count for (table, why), count in tally.most_common() if table == name and count}
        stored = reasons.pop(STORED, 0)
        left_out = sum(reasons.values())
        counts = {"read": stored + left_out, "stored": stored, "left_out": left_out}
        why = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
        rows.append({"table": name, **counts, "reasons": reasons, "why": why})
    unknown = dict.fromkeys(("read", "stored", "left_out"))
    rows += [
        {"table": name, **unknown, "reasons": {}, "why": _NOT_CONVERTED} for name in contents.not_converted
    ]

    def count(title: str, field: str) -> TableColumn:
        return TableColumn(
            title, lambda row: UNKNOWN if row[field] is None else f"{row[field]:,}", right=True
        )

    columns = [_TABLE, count("Read", "read"), count("Stored", "stored"), count("Left out", "left_out")]
    fields = ["table", *unknown, "why", *(["reasons"] if output.format == "json" else [])]
    output.print_rows(ResultSet(fields, rows), [*columns, TableColumn("Why", lambda row: row["why"])])
    output.finish()
