"""Gathers each host's bmc_system, rack, purchased and warranty_end. A value in doubt is unknown."""

from collections import defaultdict
from datetime import date
from typing import NamedTuple

from monster.parse.mapping_cells import check_cell, one_per_host, quoted, without_quotations
from monster.parse.mapping_columns import DetailColumn
from monster.parse.mapping_dates import read_dates

_DATE_FIELDS = ("purchased", "warranty_end")
_MOST_WARNINGS_PER_FIELD = 10
Value = str | date | None


class DetailCell(NamedTuple):
    text: str
    hosts: list[str]
    line: int
    # Whether the text may belong to an unread column, and so must not be shown.
    shifted: bool


class Details:
    def __init__(self) -> None:
        self._dates: defaultdict[DetailColumn, list[DetailCell]] = defaultdict(list)
        # By field and host, the first value and the cell that gave it. None is a value in doubt.
        self._values: defaultdict[str, dict[str, tuple[Value, DetailCell]]] = defaultdict(dict)
        # By field and problem, the lines that have it.
        self._problems: defaultdict[str, dict[str, set[int]]] = defaultdict(dict)

    def add(self, column: DetailColumn, cell: DetailCell) -> None:
        if not cell.hosts:
            self._doubt(column.field, cell, f"{quoted(cell.text)} has no hostname. Fill that in")
        elif column.field in _DATE_FIELDS:
            # These wait for the rest of their column.
            self._dates[column].append(cell)
        else:
            try:
                check_cell(cell.text)
                self._set(column.field, cell, [*one_per_host(cell.text, len(cell.hosts))])
            except ValueError as error:
                self._doubt(column.field, cell, str(error))

    def may_be_different_systems(self, one: str, other: str) -> bool:
        """Tells whether both hosts have been given a bmc_system, and not the same."""
        systems = self._values["bmc_system"]
        if one not in systems or other not in systems:
            return False
        return systems[one][0] is None or not _same(systems[one][0], systems[other][0])

    def finish(self) -> dict[str, dict[str, Value]]:
        """Gives each host's known values by field. Call it after the last row."""
        for column, cells in self._dates.items():
            meanings = read_dates({cell.text for cell in cells}, column.heading)
            for cell in cells:
                self._add_date(column.field, cell, meanings[cell.text])
        known: defaultdict[str, dict[str, Value]] = defaultdict(dict)
        for field, values in self._values.items():
            for host, (value, _) in values.items():
                if value is not None:
                    known[host][field] = value
        return known

    def warnings(self, source: str) -> tuple[str, ...]:
        """Words each problem once, with its first line and its remedy."""
        warnings = []
        for field, problems in self._problems.items():
            listed = [(min(lines), len(lines) - 1, problem) for problem, lines in problems.items()]
            for line, others, problem in listed[:_MOST_WARNINGS_PER_FIELD]:
                where = f"line {line} and {others:,} more" if others else f"line {line}"
                warnings.append(f"{source}, {where}: {field} is left unknown, since {problem}.")
            if rest := listed[_MOST_WARNINGS_PER_FIELD:]:
                warnings.append(
                    f"{source}, from line {min(rest)[0]}: {field} is left unknown for {len(rest):,} more "
                    "value(s). Correct them too, or give the column another heading to have it ignored."
                )
        return tuple(warnings)

    def _add_date(self, field: str, cell: DetailCell, days: list[date]) -> None:
        if len(days) == 1:
            self._set(field, cell, [days[0]] * len(cell.hosts))
        elif days:
            problem = f"{quoted(cell.text)} may be {' or '.join(map(str, days))}. Write it as YYYY-MM-DD"
            self._doubt(field, cell._replace(shifted=False), problem)
        elif len(cell.text) == 5 and cell.text.isdecimal():
            # Spreadsheets count days from 1900 or from 1904, and a price looks the same.
            problem = f"{quoted(cell.text)} is a number. Format the column as dates, or write YYYY-MM-DD"
            self._doubt(field, cell, problem)
        else:
            problem = f"{quoted(cell.text)} is not a day from 1990 to 2099. Write it as YYYY-MM-DD"
            self._doubt(field, cell, problem)

    def _set(self, field: str, cell: DetailCell, values: list[Value]) -> None:
        known = self._values[field]
        conflict = None
        for host, value in zip(cell.hosts, values, strict=True):
            first, earlier = known.setdefault(host, (value, cell))
            if first is not None and not _same(first, value):
                known[host] = None, earlier
                conflict = conflict or (host, value, first, earlier)
        if conflict:
            host, value, first, earlier = conflict
            problem = (
                f"{host} has {quoted(str(value))} here but {quoted(str(first))} on line {earlier.line}. "
                "Keep one"
            )
            self._note(field, cell.line, problem, cell.shifted or earlier.shifted)

    def _doubt(self, field: str, cell: DetailCell, problem: str) -> None:
        self._values[field].update(dict.fromkeys(cell.hosts, (None, cell)))
        self._note(field, cell.line, problem, cell.shifted)

    def _note(self, field: str, line: int, problem: str, shifted: bool) -> None:
        self._problems[field].setdefault(without_quotations(problem) if shifted else problem, set()).add(line)


def _same(one: Value, other: Value) -> bool:
    return one == other or str(one).lower() == str(other).lower()
