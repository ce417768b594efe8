"""Recorded output of sacct and slurmdb, and short ways to read some."""

import functools
import io
import tarfile
from datetime import UTC
from pathlib import Path

from monster.sources.accounting.bad_lines import BadLine
from monster.sources.accounting.file.reader import read_accounting


@functools.cache
def samples():
    """`24.11/` comes from record.sh. The rest belongs with tests/recordings.py, moment for moment."""
    with tarfile.open(Path(__file__).parents[1] / "data" / "accounting.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def read(content, zone=UTC, **options):
    """The records, and the bad lines."""
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    found = list(read_accounting(stream, zone=zone, **options))
    return [x for x in found if not isinstance(x, BadLine)], [x for x in found if isinstance(x, BadLine)]


def good(content, **options):
    records, bad = read(content, **options)
    assert bad == []
    return records
