"""Reads the output of `sacct --json`, which is what slurmdbd replies."""

import re
import tempfile
from collections.abc import Iterator, Sequence

import msgspec

from monster.errors import SettingsError, SlurmError
from monster.records import AccountingRow, Rejection
from monster.sources.accounting.bad_lines import BadLine, Notify, report_message, without_messages
from monster.sources.accounting.slurmdbd.replies import stream_slurmdb
from monster.sources.slurm.client import Response


def read_json(chunks: Iterator[bytes], latest: int, notify: Notify) -> Iterator[AccountingRow | BadLine]:
    """Gives the runs of a whole document. Its errors come at its end, so its jobs wait on disk until then."""
    batch_sizes: list[int] = []
    messages: list[bytes] = []
    with tempfile.TemporaryFile() as waiting:

        def keep(records: Sequence[AccountingRow | Rejection]) -> None:
            # msgspec cannot tell the two types apart in a union, so each has its own place in a pair.
            pairs = [(None, each) if isinstance(each, Rejection) else (each, None) for each in records]
            batch_sizes.append(waiting.write(msgspec.msgpack.encode(pairs)))

        failure = None
        try:
            stream_slurmdb(Response("the file", 200, without_messages(chunks, messages)), keep, latest)
        except SlurmError as error:
            # The cause is in parentheses. The rest is advice about slurmrestd.
            cause = re.search(r"\((.*)\)", str(error))
            failure = cause[1] if cause else str(error)
        for message in messages:
            yield from report_message(0, message, notify)
        if failure:
            raise SettingsError(f"the file is not the whole output of 'sacct --json': {failure}")
        waiting.seek(0)
        decoder = msgspec.msgpack.Decoder(list[tuple[AccountingRow | None, Rejection | None]])
        kept = (pair for size in batch_sizes for pair in decoder.decode(waiting.read(size)))
        for number, (record, rejection) in enumerate(kept, 1):
            if record:
                yield record
            elif rejection:
                yield BadLine(number, f"job {rejection.identity or 'without an id'}: {rejection.reason}")
