"""The Grafana dashboards. Each panel's SQL is the block of its name in the .sql file of its dashboard."""

import warnings

from grafana_foundation_sdk.cog.encoder import JSONEncoder

with warnings.catch_warnings():
    # Older releases of Grafana cannot read the format that the SDK would prefer.
    warnings.filterwarnings("ignore", "Prefer using dashboardv2")
    from generate.dashboards import boards


def dashboard_files() -> dict[str, str]:
    """Gives each dashboard's JSON by the name of its file."""
    encoder = JSONEncoder(sort_keys=True, indent=2)
    built = boards.overview(), boards.queue(), boards.nodes(), boards.jobs(), boards.power(), boards.health()
    return {f"{board.name}.json": encoder.encode(board.dashboard.build()) + "\n" for board in built}
