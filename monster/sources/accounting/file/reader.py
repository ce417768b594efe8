"""Reads a file of accounting, in whichever form it was saved, as a stream."""

import gzip
import io
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from monster.errors import SettingsError
from monster.records import AccountingRow
from monster.sources.accounting.bad_lines import BadLine, Notify
from monster.sources.accounting.columns.time_parser import TimeParser
from monster.sources.accounting.file.sacct_text import read_text
from monster.sources.accounting.file.swf import is_swf, read_swf
from monster.sources.accounting.rows.layouts import LayoutFinder
from monster.sources.accounting.rows.truncation import unended_line
from monster.sources.accounting.runs.time_checks import FILE_LEAD_SECONDS, latest_time

MAX_LINE_BYTES = 2**22
_CHUNK_BYTES = 2**18
# A pipe may show no more than this first byte, with which no text begins.
_GZIP = b"\x1f"
_JSON = re.compile(rb'(?:\s*+sacct: [^\n]*+)*+\s*+\{\s*"')
# slurmctld's jobs have this key, and slurmdbd's do not.
_QUEUE_KEY = re.compile(rb'[{,]\s*"job_state"\s*:')


def read_accounting(
    stream: BinaryIO,
    *,
    zone: tzinfo,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    need_identity: bool = True,
    notify: Notify = lambda _: None,
) -> Iterator[AccountingRow | BadLine]:
    """Gives a file's runs, and its lines that cannot be read.

    Raises SettingsError for a file that cannot be used, which may show only after some of its rows.
    Without `need_identity`, an unknown `submit_time` is 0 and an unknown `job_id` is the array's.
    `notify` is told what the user should know although no line is lost, such as a missing column.
    """
    latest = latest_time(FILE_LEAD_SECONDS)
    try:
        source: Any = io.BufferedReader(stream)
        if source.peek(1).startswith(_GZIP):
            source = gzip.GzipFile(fileobj=source)
        opening = source.read(_CHUNK_BYTES).removeprefix(BOM_UTF8)
        chunks = chain([opening], iter(partial(source.read, _CHUNK_BYTES), b""))
        # Excel for Mac can end lines so.
        lines = _lines(chunks, b"\r" if b"\r" in opening and b"\n" not in opening else b"\n")
        if _JSON.match(opening):
            if _QUEUE_KEY.search(opening):
                raise SettingsError(
                    "the file is the queue, as squeue or scontrol print it, and holds no accounting: "
                    "use 'sacct --json', or 'monster collect' to record the queue"
                )
            # Text needs neither pydantic nor the HTTP client, which are slow to load.
            from monster.sources.accounting.file.sacct_json import read_json

            yield from read_json(chunks, latest, notify)
        elif not columns and is_swf(opening):
            yield from read_swf(lines, latest, notify)
        else:
            finder = LayoutFinder(TimeParser(zone), delimiter, need_identity, notify)
            yield from read_text(lines, finder, columns, latest)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise SettingsError(f"the gzip file is damaged or cut short ({error}): copy it again") from None


def _lines(chunks: Iterator[bytes], end: bytes) -> Iterator[bytes]:
    """Splits the chunks at `end`. A last line that lacks one comes as an UnendedLine."""

    def batches() -> Iterator[list[bytes]]:
        rest = b""
        # The last two batches, since the last may be very short.
        earlier: list[bytes] = []
        lines: list[bytes] = []
        for chunk in chunks:
            text, earlier = rest + chunk, lines
            *lines, rest = (text.replace(b"\r\n", b"\n") if b"\r" in text else text).split(end)
            if len(rest) > MAX_LINE_BYTES:
                raise SettingsError(
                    f"a line is over {MAX_LINE_BYTES >> 20} MiB long: is this sacct's output?"
                )
            yield lines
        if rest.endswith(b"\r"):
            yield [rest[:-1]]
        elif rest:
            yield [unended_line(rest, earlier + lines)]

    return chain.from_iterable(batches())
