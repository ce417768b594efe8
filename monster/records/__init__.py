"""What monster knows about a cluster, free of API versions.

Times are epoch seconds, memory is MiB, and None means unknown. A flat record's fields are the
columns of the table that stores it.
"""

from monster.records.accounting import Accounted, Segment, Step, Usage
from monster.records.base import (
    CLASSES,
    NO_NODE,
    UNTYPED,
    VANISHED,
    CapacityClass,
    Cause,
    Int4,
    Record,
    Resource,
)
from monster.records.jobs import Allocation, Gpus, Grant, Job, ReportedJob, Run, Wait
from monster.records.nodes import (
    Alias,
    Capacity,
    Node,
    NodeConfig,
    NodeState,
    NodeUse,
    Partition,
    Reservation,
    Sample,
)
from monster.records.snapshot import (
    CapacityTotal,
    Diagnostics,
    FairShare,
    QueueTotal,
    Rejection,
    Snapshot,
    is_gap,
)

__all__ = [
    "CLASSES",
    "NO_NODE",
    "UNTYPED",
    "VANISHED",
    "Accounted",
    "Alias",
    "Allocation",
    "Capacity",
    "CapacityClass",
    "CapacityTotal",
    "Cause",
    "Diagnostics",
    "FairShare",
    "Gpus",
    "Grant",
    "Int4",
    "Job",
    "Node",
    "NodeConfig",
    "NodeState",
    "NodeUse",
    "Partition",
    "QueueTotal",
    "Record",
    "Rejection",
    "ReportedJob",
    "Reservation",
    "Resource",
    "Run",
    "Sample",
    "Segment",
    "Snapshot",
    "Step",
    "Usage",
    "Wait",
    "is_gap",
]
