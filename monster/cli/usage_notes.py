"""Says at which rates `monster usage` priced its lines, and what they may lack."""

from collections.abc import Iterator

from monster.answers.charges import Charges, Question
from monster.answers.period import ALWAYS
from monster.answers.rows import Row
from monster.cli.energy_text import format_coverage
from monster.cli.output import Output, note
from monster.cli.text import escape_controls
from monster.cli.times import format_duration
from monster.report.formatting import counted

_AMOUNT_NAMES = {
    "cpu_hours": "CPU-hours",
    "memory_gib_hours": "GiB-hours",
    "gpu_hours": "GPU-hours",
    "billing_hours": "billing-hours",
}


def note_charges(output: Output, question: Question, charges: Charges) -> None:
    # A table's rates go where the table goes. CSV and JSON have them in each row.
    if output.for_people and charges.total["currency"] is not None:
        print()
        for line in _rates(charges):
            print(escape_controls(line))
    for message in (*charges.unmatched_names, *_remarks(question, charges)):
        note(message)
    warnings = [*_unknown_amounts(charges.total), *_unowned(question, charges)]
    warnings += _caveats(output, question, charges)
    if warnings:
        note("This period is not fully accounted for:")
    for warning in warnings:
        note(f"- {warning}")


def _rates(charges: Charges) -> Iterator[str]:
    yield "Rates:"
    yield from (f"  {rate}" for rate in charges.total["rates"])
    priced = {rate["amount"] for rate in charges.rates}
    said = " ".join(charges.total["rates"])
    unpriced = {key: name for key, name in _AMOUNT_NAMES.items() if key not in priced and name not in said}
    if free := [name for key, name in unpriced.items() if charges.total[key] != 0]:
        yield f"  no charge for {', '.join(free)}"


def _remarks(question: Question, charges: Charges) -> Iterator[str]:
    if not charges.rows and not question.filters:
        yield "No hours are stored for this period."
    if not charges.rates:
        yield "For costs, set rates such as report.cpu_rate."
    if charges.stored_rates_differ:
        yield "SQL and Grafana use other rates than these settings. 'monster db rates' stores these."
    if charges.rows and not question.filters:
        yield from _unused_rates(question, charges)
    if (coverage := charges.energy_coverage) is not None:
        covered = f"Readings cover {format_coverage(coverage)} of the nodes' time."
        yield f"kWh are those of the jobs, and are not charged. {covered}"


def _unused_rates(question: Question, charges: Charges) -> Iterator[str]:
    """Names the partitions, QOS and models whose rates priced nothing, as a misspelt name's would."""
    in_force = [
        rate for rate in charges.rates if (rate["start_time"] or ALWAYS.since) < question.period.until
    ]
    used = [rate for rate in in_force if rate["description"] in charges.total["rates"]]
    for key, noun in (("partition", "partition"), ("qos", "QOS"), ("gpu_model", "GPU model")):
        if names := {rate[key] for rate in in_force} - {rate[key] for rate in used} - {None}:
            yield f"No hours were priced at a rate for the {noun} {', '.join(sorted(names))}."


def _unknown_amounts(total: Row) -> Iterator[str]:
    if names := [name for key, name in _AMOUNT_NAMES.items() if key in total["incomplete"]]:
        yield f"The {', '.join(names)} of some runs are unknown. Figures with > leave them out."
    if "cost" in total["incomplete"]:
        yield "Costs with > leave out the hours that are unknown or have no rate."


def _unowned(question: Question, charges: Charges) -> Iterator[str]:
    reserved = (row for row in charges.rows if row["kind"] == "unused_reservation")
    if "account" in question.by and any(row["account"] is None for row in reserved):
        yield "Some reservations have no account: they are for groups, or users with no known association."


def _caveats(output: Output, question: Question, charges: Charges) -> Iterator[str]:
    for each in charges.caveats:
        about = [each["cluster"]] if len(question.clusters) > 1 else []
        if each["hours"] is not None:
            span = f"{output.format_time(each['start_time'])} and {output.format_time(each['end_time'])}"
            about.append(f"{format_duration(each['hours'] * 3600)} between {span}")
        elif each["runs"] is not None:
            about.append(counted(each["runs"], "run"))
        yield f"{', '.join(about)}: {each['message']}" if about else each["message"]
