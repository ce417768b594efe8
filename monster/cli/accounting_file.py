"""A file of accounting that the user names: its rows, a progress bar, and word of its bad lines."""

import contextlib
import sys
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from monster.cli.progress import progress_bar
from monster.cli.text import complain
from monster.cli.times import parse_zone
from monster.errors import MonsterError, SettingsError
from monster.records import Accounted
from monster.slurm.accounting.files import BadLine, read_accounting

_BAD_LINES_SHOWN = 50


@dataclass
class AccountingFile:
    path: Path
    columns: str | None
    delimiter: str | None
    timezone: str | None
    good: int = 0
    bad: int = 0

    def rows(self, *, need_identity: bool) -> Generator[Accounted, None, None]:
        try:
            with self._opened() as stream:
                for row in read_accounting(
                    stream,
                    zone=parse_zone(self.timezone),
                    columns=self.columns.split(",") if self.columns else None,
                    delimiter=self.delimiter,
                    need_identity=need_identity,
                ):
                    if not isinstance(row, BadLine):
                        self.good += 1
                        yield row
                        continue
                    self.bad += 1
                    if self.bad <= _BAD_LINES_SHOWN:
                        complain(f"{self.path}, line {row.line}: {row.reason}")
        except OSError as error:
            raise SettingsError(f"cannot read {self.path}: {error.strerror}") from None

    def require_whole(self) -> None:
        if self.bad:
            raise MonsterError(
                f"{self.bad:,} of the file's lines could not be read and were left out: mend them, and retry"
            )

    @contextlib.contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        if str(self.path) == "-":
            yield sys.stdin.buffer
            return
        with self.path.open("rb") as stream, progress_bar() as bar:
            size = self.path.stat().st_size
            yield stream if bar.disable or not size else bar.wrap_file(stream, size, description="Reading")
