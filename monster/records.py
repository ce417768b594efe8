"""What monster knows about a cluster, free of API versions.

Times are epoch seconds, memory is MiB, and None means unknown. A flat record's fields are the
columns of the table that stores it.
"""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Struct

# Stored in a 32-bit column, so clamped on the way there.
Int4 = Annotated[int, "int4"]

CapacityClass = Literal["idle", "unallocatable", "reserved", "maintenance", "powered_down", "down"]
Cause = Literal["cpus", "memory", "gpus", "exclusive"]

# The model of a GPU that Slurm gives no type.
UNTYPED = ""
# The state of a run that left Slurm's queue while nobody was looking.
VANISHED = "UNKNOWN"


class Record(Struct, frozen=True, gc=False, array_like=True):
    pass


class Alias(Record):
    """The names of a node's management controller."""

    bmc: str | None = None
    bmc_address: str | None = None
    service_tag: str | None = None
