"""What monster knows about a cluster, free of API versions.

Times are epoch seconds, memory is MiB, and None means unknown. A flat record's fields are the
columns of the table that stores it.
"""

from monster.records.accounting import AccountingPoll, AccountingRow, Segment, Step, UnreadablePeriod, Usage
from monster.records.base import (
    CAUSES,
    CLASSES,
    NO_NODE,
    UNTYPED,
    VANISHED,
    CapacityClass,
    Cause,
    Int4,
    Record,
    Resource,
    changed_keys,
)
from monster.records.jobs import (
    ALLOCATIONS,
    GPU_FIELDS,
    SIZE_FIELDS,
    Allocation,
    Gpus,
    Grant,
    Job,
    ReportedJob,
    Run,
    WaitReason,
)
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
from monster.records.polls import Poll, is_gap
from monster.records.shares import FairShare, SharesPoll
from monster.records.snapshot import (
    CapacityTotal,
    Diagnostics,
    QueueTotal,
    Rejection,
    Snapshot,
)

__all__ = [
    "ALLOCATIONS",
    "CAUSES",
    "CLASSES",
    "GPU_FIELDS",
    "NO_NODE",
    "SIZE_FIELDS",
    "UNTYPED",
    "VANISHED",
    "AccountingPoll",
    "AccountingRow",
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
    "Poll",
    "QueueTotal",
    "Record",
    "Rejection",
    "ReportedJob",
    "Reservation",
    "Resource",
    "Run",
    "Sample",
    "Segment",
    "SharesPoll",
    "Snapshot",
    "Step",
    "UnreadablePeriod",
    "Usage",
    "WaitReason",
    "changed_keys",
    "is_gap",
]
