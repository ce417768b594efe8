"""What every record builds on."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar, get_args

from msgspec import Struct

K = TypeVar("K")

# Stored in a 32-bit column, so clamped on the way there.
Int4 = Annotated[int, "int4"]

Resource = Literal["node", "cpu", "memory", "gpu"]
CapacityClass = Literal["idle", "unallocatable", "reserved", "maintenance", "powered_down", "down"]
Cause = Literal["cpus", "memory", "gpus", "exclusive"]
# Why spare capacity is unallocatable, with the field of CapacityTotal that adds each cause up.
CAUSES: dict[Cause, str] = {
    "cpus": "lacking_cpus",
    "memory": "lacking_memory",
    "gpus": "lacking_gpus",
    "exclusive": "held_exclusively",
}
# Every node, CPU, MiB and GPU is in exactly one.
CLASSES: tuple[str, ...] = ("allocated", *get_args(CapacityClass))

# The model of a GPU that Slurm gives no type.
UNTYPED = ""
# The state of a run that left Slurm's queue while nobody was looking.
VANISHED = "UNKNOWN"
# Stands for the nodes of a run of which accounting names none.
NO_NODE = ""


class Record(Struct, frozen=True, gc=False):
    """A value that never changes. Without cycles among records, the garbage collector need not visit them."""


def changed_keys(before: Mapping[K, object], after: Mapping[K, object]) -> list[K]:
    """Gives the keys whose values are new or may have changed, at the cost of one look-up each.

    From one poll to the next, every stage passes on an unchanged job or node as the very same object. So
    the same object means unchanged, and no fields are compared. Copying such a record makes it look changed.
    """
    return [key for key, value in after.items() if before.get(key) is not value]
