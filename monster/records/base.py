"""What every record builds on."""

from typing import Annotated, Literal, get_args

from msgspec import Struct

# Stored in a 32-bit column, so clamped on the way there.
Int4 = Annotated[int, "int4"]

Resource = Literal["node", "cpu", "memory", "gpu"]
CapacityClass = Literal["idle", "unallocatable", "reserved", "maintenance", "powered_down", "down"]
Cause = Literal["cpus", "memory", "gpus", "exclusive"]
# Every node, CPU, MiB and GPU is in exactly one.
CLASSES: tuple[str, ...] = ("allocated", *get_args(CapacityClass))

# The model of a GPU that Slurm gives no type.
UNTYPED = ""
# The state of a run that left Slurm's queue while nobody was looking.
VANISHED = "UNKNOWN"
# Stands for the nodes of a run of which accounting names none.
NO_NODE = ""


class Record(Struct, frozen=True, gc=False, array_like=True):
    pass
