"""What the dashboards share: variables, links, marks on gaps, and the look of each kind of panel."""

import itertools
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

from generate.dashboards.queries import DATASOURCE, POSTGRESQL, Query, panel_sql, with_note

_CLASS_COLOURS = {
    "allocated": "blue",
    "idle": "green",
    "unallocatable": "yellow",
    "reserved": "purple",
    "maintenance": "orange",
    "powered_down": "#808080",
    "down": "red",
}
_CONDITION_COLOURS = {"up": "green", "draining": "yellow", "unobserved": "transparent"} | {
    name: _CLASS_COLOURS[name] for name in ("down", "maintenance", "powered_down")
}
_POWER_COLOURS = {"jobs": _CLASS_COLOURS["allocated"], "unknown": "#808080"}
# The columns that lead to another dashboard, and the variable that each sets there.
_LINKS = {"Node": ("nodes", "node"), "Job": ("jobs", "job"), "User": ("jobs", "user")}
_KEPT_URL_PARAMETERS = "${__url_time_range}&${datasource:queryparam}&${cluster:queryparam}"


class Board:
    """Builds one dashboard. A panel's `name` is that of its statement in the dashboard's .sql file.

    A panel with $partition in its title is repeated for each partition that is chosen.
    """

    def __init__(self, name: str, title: str, description: str) -> None:
        self.name, self._ids = name, itertools.count(1)
        others = dashboard.DashboardLink("monster").type(model.DashboardLinkType.DASHBOARDS).tags(["monster"])
        source = dashboard.DatasourceVariable("datasource").label("Data source").type(POSTGRESQL)
        self.dashboard = (
            dashboard.Dashboard(title)
            .uid(f"monster-{name}")
            .description(description)
            .tags(["monster"])
            .time("now-24h", "now")
            .tooltip(model.DashboardCursorSync.CROSSHAIR)
            .link(others.include_vars(True).keep_time(True))
            .annotation(_annotation("gaps", "Not observed", "#808080"))
            .annotation(_annotation("pruned", "Detail deleted", "#a0785a"))
            .with_variable(source.current(model.VariableOption(text="monster", value="monster")))
        )
        # The SDK would tuck the links away in a menu.
        others.build().placement = None
        self.dropdown("cluster", "Cluster")
        self.dropdown("partition", "Partition", multi=True)

    def dropdown(self, name: str, label: str, *, multi: bool = False) -> None:
        """Adds a variable whose values come from the statement of that name in shared.sql."""
        variable = dashboard.QueryVariable(name).label(label).datasource(DATASOURCE).multi(multi)
        variable.query(panel_sql("shared", name)).refresh(model.VariableRefresh.ON_DASHBOARD_LOAD)
        self.dashboard.with_variable(variable)

    def text_box(self, name: str, label: str) -> None:
        self.dashboard.with_variable(dashboard.TextBoxVariable(name).label(label).default_value(""))

    def row(self, title: str) -> None:
        self.dashboard.with_row(dashboard.Row(title).id(next(self._ids)))

    def stats(self, name: str, title: str, description: str, units: dict[str, str]) -> None:
        """Adds a row of large numbers, one for each column. `units` gives Grafana's unit by column."""
        last = common.ReduceDataOptions().calcs(["last"])
        panel = stat.Panel().reduce_options(last).text_mode(style.BigValueTextMode.VALUE_AND_NAME)
        panel.color_mode(style.BigValueColorMode.NONE).graph_mode(style.BigValueGraphMode.NONE)
        self._add(
            _with_units(panel.no_value("unknown"), units),
            panel_sql(self.name, name),
            title,
            description,
            height=4,
        )

    def chart(
        self,
        name: str,
        title: str,
        description: str,
        unit: str = "short",
        *,
        width: int = 24,
        stacked: bool = False,
        hourly: bool = False,
        shortest_step: str = "1m",
        if_empty: str | None = None,
    ) -> None:
        """Adds a time series. Columns that are named after a class of capacity get its colour."""
        panel = timeseries.Panel().unit(unit).min(0).span_nulls(False).legend(_legend())
        panel.tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI))
        panel.max_data_points(120 if hourly else 720).interval("1h" if hourly else shortest_step)
        if if_empty:
            panel.no_value(if_empty)
        if stacked:
            panel.stacking(common.StackingConfig().mode(style.StackingMode.NORMAL)).fill_opacity(70)
        if hourly:
            panel.draw_style(style.GraphDrawStyle.BARS if stacked else style.GraphDrawStyle.POINTS)
        query = panel_sql(self.name, name)
        for series, colour in (_CLASS_COLOURS | _POWER_COLOURS).items():
            if f"AS {series}" in query:
                panel.override_by_name(series, [_override("color", {"mode": "fixed", "fixedColor": colour})])
        self._add(panel, query, title, description, width=width, form="time_series")

    def table(
        self,
        name: str,
        title: str,
        description: str,
        units: dict[str, str] | None = None,
        *,
        width: int = 24,
        if_empty: str | None = None,
    ) -> None:
        """Adds a table. Its columns Node, Job and User link to their dashboards.

        `if_empty` names the statement of shared.sql whose text the table shows where it has no rows.
        """
        panel = _with_units(table.Panel(), units or {})
        for column, (board, variable) in _LINKS.items():
            if f'AS "{column}"' in panel_sql(self.name, name):
                url = (
                    f"/d/monster-{board}?{_KEPT_URL_PARAMETERS}&var-{variable}=${{__value.raw:percentencode}}"
                )
                panel.override_by_name(
                    column, [_override("links", [{"title": f"This {variable}", "url": url}])]
                )
        query = panel_sql(self.name, name)
        self._add(
            panel,
            with_note(query, if_empty) if if_empty else query,
            title,
            description,
            width=width,
            height=10,
        )

    def timeline(self, name: str, title: str, description: str) -> None:
        """Adds a lane for each node, coloured by its condition."""
        colours = {
            state: model.ValueMappingResult(color=colour) for state, colour in _CONDITION_COLOURS.items()
        }
        lanes = {"fields": ["node"], "keepFields": False, "naming": {"asLabels": True}}
        panel = statetimeline.Panel().mappings([model.ValueMap(colours)]).legend(_legend()).line_width(0)
        panel.with_transformation(model.DataTransformerConfig("partitionByValues", options=lanes))
        panel.display_name("${__field.labels.node}").show_value(style.VisibilityMode.NEVER)
        panel.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED))
        self._add(panel, panel_sql(self.name, name), title, description, height=14)

    def _add(
        self,
        panel: Any,
        query: str,
        title: str,
        description: str,
        *,
        width: int = 24,
        height: int = 8,
        form: str = "table",
    ) -> None:
        panel.id(next(self._ids)).title(title).description(description).span(width).height(height)
        # Partitions can share nodes and pending jobs, so these stats go side by side and are never summed.
        if "$partition" in title:
            panel.repeat("partition").repeat_direction("h").max_per_row(3)
        panel.datasource(DATASOURCE).with_target(Query(query, form))
        self.dashboard.with_panel(panel)


def _annotation(name: str, title: str, colour: str) -> dashboard.AnnotationQuery:
    """Marks spans of time on every chart."""
    band = dashboard.AnnotationQuery().name(title).datasource(DATASOURCE).icon_color(colour)
    return band.enable(True).target(Query(panel_sql("shared", name)))


def _legend() -> common.VizLegendOptions:
    return common.VizLegendOptions().show_legend(True).placement(style.LegendPlacement.BOTTOM)


def _override(name: str, value: object) -> model.DynamicConfigValue:
    return model.DynamicConfigValue(name, value)


def _with_units(panel: Any, units: dict[str, str]) -> Any:
    for column, unit in units.items():
        panel.override_by_name(column, [_override("unit", unit)])
    return panel
