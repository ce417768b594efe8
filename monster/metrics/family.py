"""One metric with all its series."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class Family(NamedTuple):
    """A metric. `series` maps the labels' values to a number, or to None, which is unknown and left out."""

    name: str
    help: str
    labels: tuple[str, ...]
    series: Mapping[tuple[str, ...], float | None]
    kind: Literal["gauge", "counter"] = "gauge"


def gauge(name: str, help: str, value: float | None) -> Family:
    return Family(name, help, (), {(): value})


def counter(name: str, help: str, value: float | None) -> Family:
    return Family(name, help, (), {(): value}, "counter")
