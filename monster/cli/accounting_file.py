"""A file of accounting that the user names: its rows, a progress bar, and word of its bad lines."""

import contextlib
import os
import shutil
import sys
import tempfile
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

    def rows(self, *, to_store: bool) -> Generator[Accounted, None, None]:
        try:
            with self._opened(whole=to_store) as stream:
                for row in read_accounting(
                    stream,
                    zone=parse_zone(self.timezone),
                    columns=self.columns.split(",") if self.columns else None,
                    delimiter=self.delimiter,
                    need_identity=to_store,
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
    def _opened(self, *, whole: bool) -> Iterator[BinaryIO]:
        """With `whole`, a pipe is read to its end first, so that no transaction waits for a slow sacct."""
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
