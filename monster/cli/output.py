"""Prints a command's rows in the format asked for. What is said about them goes to stderr."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any

from monster.answers.rows import Rows
from monster.cli.layout import Column, print_table, print_title
from monster.cli.tables import print_rows, write_json_list
from monster.cli.text import visible
from monster.cli.times import parse_zone, show_time


def note(message: str) -> None:
    sys.stdout.flush()
    print(visible(message), file=sys.stderr)


class Output:
    def __init__(self, format: str, timezone: str | None) -> None:
        self.format = format
        self.zone: tzinfo = parse_zone(timezone)
        self._hidden: dict[str, None] = {}

    @property
    def for_people(self) -> bool:
        return self.format == "table"

    def show(self, moment: datetime) -> str:
        return show_time(moment, self.zone)

    def rows(self, rows: Rows, columns: Sequence[Column], title: str | None = None) -> None:
        if not self.for_people:
            print_rows(rows.fields, self._values(rows), self.format)
            return
        if title:
            print_title(title)
        self._hidden |= dict.fromkeys(print_table(columns, rows.rows))

    def section(self, title: str, rows: Rows, columns: Sequence[Column], if_empty: str | None = None) -> None:
        """A titled table, for people."""
        if rows.rows:
            self.rows(rows, columns, title)
        elif if_empty:
            print_title(title)
            print(if_empty)

    def story(self, sections: Mapping[str, Rows], wanted: str | None, main: str) -> None:
        """For programs. JSON is one object with a list for each section, and CSV holds only one."""
        if wanted or self.format == "csv":
            self.rows(sections[wanted or main], ())
            return
        for position, (name, rows) in enumerate(sections.items()):
            sys.stdout.write(("," if position else "{") + f"\n{json.dumps(name)}: ")
            write_json_list(rows.fields, self._values(rows))
        print("\n}")

    def finish(self) -> None:
        if self._hidden:
            note(f"No room for {', '.join(self._hidden)}. A wider terminal or a pipe shows all.")

    def _values(self, rows: Rows) -> Iterator[list[Any]]:
        for row in rows.rows:
            values = map(row.__getitem__, rows.fields)
            yield [each.astimezone(self.zone) if type(each) is datetime else each for each in values]
