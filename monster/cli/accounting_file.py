"""Reads a file of accounting that the user names, with a progress bar, and tells them of its bad lines."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from monster.cli.progress import progress_bar
from monster.cli.text import print_error
from monster.cli.times import parse_zone
from monster.errors import MonsterError, SettingsError
from monster.records import AccountingRow
from monster.sources.accounting.bad_lines import BadLine, SacctError
from monster.sources.accounting.file.reader import read_accounting

_BAD_LINES_SHOWN = 50
_NOTICES_SHOWN = 20


@dataclass
class AccountingFile:
    """Holds the options that describe a file, and counts its good and bad lines as they are read."""

    path: Path
    columns: str | None
    delimiter: str | None
    timezone: str | None
    good: int = 0
    bad: int = 0
    sacct_errors: int = 0
    _notices: set[str] = field(default_factory=set)

    def rows(self, *, to_store: bool) -> Generator[AccountingRow, None, None]:
        """Gives the file's runs. With `to_store`, each must say which run it is."""
        try:
            with self._opened(whole=to_store) as stream:
                for row in read_accounting(
                    stream,
                    zone=parse_zone(self.timezone),
                    columns=self.columns.split(",") if self.columns else None,
                    delimiter=self.delimiter,
                    need_identity=to_store,
                    notify=self._notify,
                ):
                    if isinstance(row, AccountingRow):
                        self.good += 1
                        yield row
                    else:
                        self._report(row)
        except OSError as error:
            raise SettingsError(f"cannot read {self.path}: {error.strerror}") from None

    def require_whole(self) -> None:
        """Raises MonsterError if the file may lack jobs, or any of its lines was left out."""
        if self.sacct_errors:
            lines = f", and {self.bad:,} of its lines could not be read" if self.bad else ""
            raise MonsterError(
                f"sacct reported an error, so the file may lack jobs{lines}: mend the cause, and retry"
            )
        if self.bad:
            raise MonsterError(
                f"{self.bad:,} of the file's lines could not be read and were left out: mend them, and retry"
            )

    def _report(self, line: BadLine) -> None:
        if isinstance(line, SacctError):
            self.sacct_errors += 1
            count = self.sacct_errors
        else:
            self.bad += 1
            count = self.bad
        if count <= _BAD_LINES_SHOWN:
            place = f", line {line.line}" if line.line else ""
            print_error(f"{self.path}{place}: {line.reason}")

    def _notify(self, notice: str) -> None:
        if notice not in self._notices and len(self._notices) < _NOTICES_SHOWN:
            self._notices.add(notice)
            print_error(notice)

    @contextlib.contextmanager
    def _opened(self, *, whole: bool) -> Iterator[BinaryIO]:
        """Opens the file. With `whole`, it first reads all of a pipe, so that no transaction waits."""
        with contextlib.ExitStack() as stack:
            is_stdin = str(self.path) == "-"
            stream = sys.stdin.buffer if is_stdin else stack.enter_context(self.path.open("rb"))
            if whole and not stream.seekable():
                pipe, stream = stream, stack.enter_context(tempfile.TemporaryFile())
                try:
                    shutil.copyfileobj(pipe, stream)
                    stream.seek(0)
                except OSError as error:
                    raise MonsterError(
                        f"cannot keep the input in {tempfile.gettempdir()}: {error.strerror}. "
                        "Set TMPDIR, or save it to a file."
                    ) from None
            bar = stack.enter_context(progress_bar())
            size = 0 if bar.disable else os.fstat(stream.fileno()).st_size
            yield bar.wrap_file(stream, size, description="Reading") if size else stream
