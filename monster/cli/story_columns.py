"""Defines the columns and the section that `monster node` and `monster job` share."""

from datetime import tzinfo

from monster.answers.rows import ResultSet, Row
from monster.cli import cells
from monster.cli.layout import RED, YELLOW, TableColumn
from monster.cli.output import Output

GPUS = TableColumn("GPUs", cells.gpus, rank=1, elastic=True)
REMARKS = TableColumn("Note", cells.remarks, rank=4)
HEALTH_COLOURS = {"Critical": RED, "Warning": YELLOW}


def period_columns(zone: tzinfo, end_rank: int = 2) -> list[TableColumn]:
    return [cells.time("From", "start_time", zone, rank=1), cells.time("To", "end_time", zone, rank=end_rank)]


def allocation_columns(zone: tzinfo) -> list[TableColumn]:
    return [
        cells.number("CPUs", "cpus"),
        TableColumn("CPU ids", cells.value("cpu_ids"), rank=9, elastic=True),
        cells.memory("Memory", "memory_mib", rank=2),
        GPUS,
        *period_columns(zone, end_rank=3),
        REMARKS,
    ]


def job_allocation_columns(zone: tzinfo) -> list[TableColumn]:
    """Returns the columns of an allocation, and those of the job that held it."""
    return [
        cells.name("Job", "job"),
        cells.name("User", "user_name"),
        cells.name("Account", "account", rank=8),
        *allocation_columns(zone),
        cells.state("Last state", rank=5),
        cells.text("Name", "name", rank=7),
    ]


def node_state_columns(zone: tzinfo) -> list[TableColumn]:
    return [
        *period_columns(zone),
        cells.state(),
        cells.name("Set by", "reason_user", rank=3),
        cells.text("Reason", "reason"),
    ]


def hardware_event_columns(zone: tzinfo) -> list[TableColumn]:
    return [
        cells.time("Time", "time", zone),
        TableColumn(
            "Severity", cells.value("severity"), colour=lambda row: HEALTH_COLOURS.get(row["severity"])
        ),
        cells.name("Code", "message_id", rank=3),
        cells.text("Message", "message"),
        TableColumn("Note", _event_remarks, rank=1, elastic=True),
    ]


def _event_remarks(event: Row) -> str:
    remarks = {"after_end": "after its end", "estimated": "time when first seen"}
    return ", ".join(remark for key, remark in remarks.items() if event.get(key))


def print_gaps(output: Output, gaps: ResultSet) -> None:
    columns = [*period_columns(output.zone), cells.duration("For", "seconds"), cells.text("Error", "error")]
    output.print_section("Gaps: no poll saw these times", gaps, columns)
