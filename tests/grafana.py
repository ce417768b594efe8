"""What Grafana's front end and its PostgreSQL data source do to a dashboard's SQL before it is run."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from tests.harness import moment

FOLDER = Path(__file__).parents[1] / "config" / "grafana"
DASHBOARDS = {
    path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("dashboards/monster/*.json"))
}
UNITS = {"y": 31_536_000, "d": 86_400, "h": 3600, "m": 60, "s": 1}
# Grafana rounds a step below each bound, in seconds, to the value beside it.
ROUNDED = {
    90: 60, 210: 120, 450: 300, 750: 600, 1050: 900, 1500: 1200, 2700: 1800, 5400: 3600, 9000: 7200,
    16_200: 10_800, 32_400: 21_600, 86_400: 43_200, 604_800: 86_400,
    1_814_400: 604_800, 3_628_800: 2_592_000, float("inf"): 31_536_000,
}  # fmt: skip


class Request(NamedTuple):
    title: str
    form: str
    sql: str


def requests(dashboard, since, until, variables, timescale_switch=False):
    """Every query that opening the dashboard sends. A list is the values of a multi-valued variable."""

    def request(title, form, sql, panel, values):
        step = _step(panel, until - since)
        sql = _macros(_variables(sql, values), since, until, step, timescale_switch)
        return Request(title, form, sql)

    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            yield request(f"${variable['name']}", "table", variable["query"], {}, variables)
    for annotation in dashboard["annotations"]["list"]:
        yield request(f"@{annotation['name']}", "table", annotation["target"]["rawSql"], {}, variables)
    for panel in dashboard["panels"]:
        name = panel.get("repeat")
        for values in [variables | {name: value} for value in variables.get(name, ())] or [variables]:
            title = panel["title"].replace("$partition", "".join(values["partition"]))
            for target in panel.get("targets", ()):
                yield request(title, target["format"], target["rawSql"], panel, values)


def _step(panel, seconds):
    wanted = seconds / panel.get("maxDataPoints", 1000)
    rounded = next(step for bound, step in ROUNDED.items() if wanted < bound)
    return max(rounded, _seconds(panel.get("interval", "1m")))


def _seconds(interval):
    return int(interval[:-1]) * UNITS[interval[-1]]


def _variables(sql, values):
    def sqlstring(found):
        value = values[found[1]]
        escaped = (
            each.replace("'", "''").replace('"', '\\"')
            for each in ([value] if isinstance(value, str) else value)
        )
        return ",".join(f"'{each}'" for each in escaped)

    # Any other form of variable would reach the server unquoted.
    assert not re.search(r"\$(?!__)\w|\[\[|\$\{(?!\w+:sqlstring\})", sql)
    return re.sub(r"\$\{(\w+):sqlstring\}", sqlstring, sql)


def _macros(sql, since, until, step, timescale_switch):
    unit = next(unit for unit, seconds in UNITS.items() if step >= seconds)
    sql = sql.replace("$__interval_ms", f"{1000 * step}").replace(
        "$__interval", f"{step // UNITS[unit]}{unit}"
    )
    start, end = (f"'{moment(time).isoformat().replace('+00:00', 'Z')}'" for time in (since, until))

    def expand(found):
        name, arguments = found[1], [argument.strip() for argument in found[2].split(",")]
        if name in ("__timeGroup", "__timeGroupAlias"):
            column, seconds = arguments[0], _seconds(arguments[1].strip("'"))
            grouped = f"floor(extract(epoch from {column})/{seconds})*{seconds}"
            if timescale_switch:
                grouped = f"time_bucket('{seconds:.3f}s',{column})"
            aliased = name.endswith("Alias") or found.string.startswith(",", found.end())
            return grouped + ' AS "time"' * aliased
        between = f"{arguments[0]} BETWEEN {start} AND {end}"
        return {"__timeFrom": start, "__timeTo": end, "__timeFilter": between}[name]

    return re.sub(r"\$(\w+)\(([^)]*)\)", expand, sql)
