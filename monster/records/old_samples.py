"""What an old database, of MonSter or Omnia, sampled of Slurm's nodes. The rows are too many for records."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
CPU_LOAD, MEMORY_USED, MEMORY_PERCENT, STATE = (
    f"slurm.{name}" for name in ("cpu_load", "memory_used", "memoryusage", "state")
)


class NodeRows(NamedTuple):
    """The rows of one table in one slice, by column. A negative value is an unknown one."""

    times: Integers
    nodeids: NDArray[Any]
    values: NDArray[Any]


class NodeSlice(NamedTuple):
    """The rows by table. A percentage is in hundredths, and a state is its place in `states`."""

    tables: dict[str, NodeRows]
    # As the old database spells them: 1, idle or {IDLE,DRAIN}.
    states: Sequence[str]


class StateInterval(NamedTuple):
    node_id: int
    start_time: int
    end_time: int
    # Whether no poll saw the state end.
    end_estimated: bool
    state: str
    flags: tuple[str, ...]
