"""The readings of an old database's BMCs, in arrays, since there are too many for a record each."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from monster.records.bmcs import OldSensor

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_TIME_BITS = 32


def moments(nodes: Integers, times: Integers) -> Integers:
    """Makes one number of each node and time. Those of one node differ by the seconds between them."""
    return (nodes.astype(np.int64, copy=False) << _TIME_BITS) | times


def nodes_and_times(packed: Integers) -> tuple[Integers, Integers]:
    """Undoes `moments`."""
    return packed >> _TIME_BITS, packed & (2**_TIME_BITS - 1)


class OldRows(NamedTuple):
    """The rows of one table that differ only in their times, nodes and values."""

    # It has its `old_` fields and, where the old database gives them, its metric and unit.
    sensor: OldSensor
    times: Integers
    # MonSter's nodeids, or Omnia's service tags.
    nodes: NDArray[Any] | list[str]
    # NaN or an empty text stands for NULL.
    values: Floats | list[str]


@dataclass(frozen=True)
class Readings:
    """Has one element of each array for each reading."""

    sensors: list[OldSensor]
    # A place in `sensors`.
    sensor: Integers
    moment: Integers
    value: Floats

    def where(self, kept: Mask | Integers) -> Self:
        return type(self)(self.sensors, self.sensor[kept], self.moment[kept], self.value[kept])

    def counts(self) -> Counter[str]:
        """Counts the readings by their old table."""
        counts: Counter[str] = Counter()
        for sensor, count in zip(self.sensors, np.bincount(self.sensor).tolist(), strict=False):
            counts[sensor.origin] += count
        return +counts


class SampleBlock(NamedTuple):
    """Samples that have the same sensors."""

    sensors: tuple[OldSensor, ...]
    moments: Integers
    # A row for each sample and a column for each sensor. NaN is no reading.
    values: Floats
    # The whole node's power in each sample, or NaN.
    watts: Floats
