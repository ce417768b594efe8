"""Works out how many nodes would keep a pool's forecast under the target."""

import math

from msgspec import Struct

from monster.report.forecasting.pools import NodeType, Pool, PoolResource
from monster.report.forecasting.trends import Trend


class Purchase(Struct):
    """Nodes to add, for the forecast's middle and for the top of its band."""

    node_type: str
    nodes: int
    nodes_for_high: int


def purchase_for(pool: Pool, members: list[NodeType], trends: list[Trend], target: float) -> Purchase | None:
    """Chooses a type of node, and counts how many to add. `trends` begin with what runs out first.

    Among the types that have all that runs short, it takes the one that supplies most of that resource.
    """
    shortfalls: dict[PoolResource, float] = {}
    high_shortfalls: dict[PoolResource, float] = {}
    for trend in trends:
        if trend.installed and trend.forecast:
            shortfalls[trend.resource] = max(trend.forecast.middle) / target - trend.installed
            high_shortfalls[trend.resource] = max(trend.forecast.high) / target - trend.installed
    short = [resource for resource, shortfall in shortfalls.items() if shortfall > 0]
    suitable = [each for each in members if all(pool.per_node(each, resource) for resource in short)]
    if not shortfalls or not suitable:
        return None
    scarcest = next(iter(shortfalls))

    def supply(node_type: NodeType) -> float:
        # The inventory has a row for each set of partitions that a type is in.
        return pool.installed([each for each in members if each.label == node_type.label], scarcest)

    chosen = max(suitable, key=supply)
    return Purchase(
        node_type=chosen.label,
        nodes=_nodes_to_cover(shortfalls, pool, chosen),
        nodes_for_high=_nodes_to_cover(high_shortfalls, pool, chosen),
    )


def _nodes_to_cover(shortfalls: dict[PoolResource, float], pool: Pool, node_type: NodeType) -> int:
    nodes = 0
    for resource, shortfall in shortfalls.items():
        if per_node := pool.per_node(node_type, resource):
            nodes = max(nodes, math.ceil(shortfall / per_node))
    return nodes
