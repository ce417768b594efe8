"""The section on what to buy. Its figures are part of the forecast's plan."""

from collections.abc import Iterator

from monster.report.formatting import counted
from monster.report.section import Report, ReportSection
from monster.report.sections.forecast import PLAN, pool_heading, pool_name


def _purchase_finding(report: Report) -> Iterator[str]:
    """Names the most urgent purchase. If a partition needs other nodes, it names the largest such need."""
    needs = [
        (outlook, outlook.purchase)
        for outlook in report[PLAN].passing_target()
        if outlook.purchase and outlook.purchase.nodes
    ]
    named = needs[:1]
    if of_partitions := [(outlook, purchase) for outlook, purchase in needs if outlook.kind == "partition"]:
        _, most_urgent = needs[0]
        outlook, largest = max(of_partitions, key=lambda need: need[1].nodes)
        if largest.node_type != most_urgent.node_type:
            named.append((outlook, largest))
    for outlook, purchase in named:
        nodes = f"{counted(purchase.nodes, 'more node')} ({purchase.node_type})"
        yield f"With {nodes}, {pool_name(outlook)} would stay under the target for six months."


SECTION = ReportSection(
    name="purchase",
    heading="What to buy",
    findings={"To buy": _purchase_finding},
    template_values=lambda report: {"pool_heading": pool_heading},
)
