"""Prints a command's rows in the format asked for. What is said about them goes to stderr."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from monster.answers.rows import ResultSet, Row
from monster.cli.layout import TableColumn, print_table, print_title
from monster.cli.tables import print_rows, write_json_list
from monster.cli.text import escape_controls
from monster.cli.times import format_time, parse_zone


def note(message: str) -> None:
    """Prints a remark on stderr, after what has been printed so far."""
    sys.stdout.flush()
    print(escape_controls(message), file=sys.stderr)


class Output:
    """Prints results in the format and the time zone that the user chose."""

    def __init__(self, format: str, timezone: str | None) -> None:
        self.format = format
        self.zone = parse_zone(timezone)
        # The titles of the columns that had no room, in order and each once.
        self._hidden: dict[str, None] = {}

    @property
    def for_people(self) -> bool:
        return self.format == "table"

    def format_time(self, moment: datetime) -> str:
        return format_time(moment, self.zone)

    def print_rows(self, result: ResultSet, columns: Sequence[TableColumn], title: str | None = None) -> None:
        """Prints the result's fields as CSV or JSON, or else a table with these columns and this title."""
        if title and self.for_people:
            print_title(title)
        self.print_stream(result.fields, result.rows, columns)

    def print_stream(
        self, fields: Sequence[str], rows: Iterable[Row], columns: Sequence[TableColumn]
    ) -> None:
        """Prints rows as they come, without holding them all."""
        if self.for_people:
            self._hidden |= dict.fromkeys(print_table(columns, rows))
        else:
            print_rows(fields, self._values(fields, rows), self.format)

    def print_section(
        self, title: str, result: ResultSet, columns: Sequence[TableColumn], if_empty: str | None = None
    ) -> None:
        """Prints a titled table for people. Without rows, it prints `if_empty` or else nothing."""
        if result.rows:
            self.print_rows(result, columns, title)
        elif if_empty:
            print_title(title)
            print(if_empty)

    def print_story(self, sections: Mapping[str, ResultSet], wanted: str | None, main: str) -> None:
        """Prints several sections for programs, or only the `wanted` one.

        JSON is one object with a list for each section. CSV can hold only one, which by default is `main`.
        """
        if wanted or self.format == "csv":
            self.print_rows(sections[wanted or main], ())
            return
        for position, (name, (fields, rows)) in enumerate(sections.items()):
            sys.stdout.write(("," if position else "{") + f"\n{json.dumps(name)}: ")
            write_json_list(fields, self._values(fields, rows))
        print("\n}")

    def finish(self) -> None:
        """Says which columns the terminal had no room for."""
        if self._hidden:
            note(f"No room for {', '.join(self._hidden)}. A wider terminal or a pipe shows all.")

    def _values(self, fields: Sequence[str], rows: Iterable[Row]) -> Iterator[list[Any]]:
        for row in rows:
            values = map(row.__getitem__, fields)
            yield [each.astimezone(self.zone) if type(each) is datetime else each for each in values]
