"""Replies of real Slurm releases, beside what Slurm's own commands said at the same moment.

`<release>/{a,b,c}/` are three moments of the lab's workload; lab/changes.sh is what happened between
them. `truth/` holds the commands' output, in UTC, and `errors/` whole HTTP error replies.
"""

import functools
import tarfile
from pathlib import Path

VERSIONS = {"22.05.8": (36, 37, 38), "24.11.5": (40, 41, 42), "26.05.5": (42, 43, 44, 45)}


@functools.cache
def files():
    with tarfile.open(Path(__file__).parent / "data" / "recordings.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def recorded(name):
    return files()[name]
