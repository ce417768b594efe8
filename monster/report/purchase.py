"""How many nodes would keep a pool's forecast under the target."""

import math

from msgspec import Struct

from monster.report.pools import NodeType, Pool
from monster.report.trends import Trend


class Purchase(Struct):
    """Nodes to add, for the forecast's middle and for the top of its band."""

    node_type: str
    nodes: int
    nodes_for_high: int


def purchase_for(pool: Pool, members: list[NodeType], trends: list[Trend], target: float) -> Purchase | None:
    """Of the type that supplies most of what binds first, among those that have all that runs short."""
    ahead = [
        (each.resource, each.installed, each.forecast) for each in trends if each.installed and each.forecast
    ]
    if not ahead:
        return None
    middle = {resource: max(made.middle) / target - installed for resource, installed, made in ahead}
    high = {resource: max(made.high) / target - installed for resource, installed, made in ahead}
    short = [resource for resource, missing in middle.items() if missing > 0]
    suitable = [each for each in members if all(pool.per_node(each, resource) for resource in short)]
    if not suitable:
        return None
    node = max(
        suitable,
        key=lambda node: pool.installed((each for each in members if each.label == node.label), ahead[0][0]),
    )
    sizes = {resource: size for resource in high if (size := pool.per_node(node, resource))}
    nodes, for_high = (
        max([0, *(math.ceil(missing[resource] / size) for resource, size in sizes.items())])
        for missing in (middle, high)
    )
    return Purchase(node.label, nodes, for_high)
