"""The dashboards' SQL, expanded as Grafana does it and run as the read-only role."""

import json
import re

import psycopg
import pytest
from psycopg.rows import dict_row

from generate.dashboards import dashboard_files
from tests.grafana import DASHBOARDS, FOLDER, requests
from tests.harness import epoch, monster
from tests.replay import T0
from tests.sql.truth import GAP, SINCE, UNTIL

NUMBERS, TEXT, TIME = {"int4", "int8", "float8", "numeric"}, "text", "timestamptz"
DEMO = {"cluster": "demo", "partition": ["(all)"], "node": "cpu01", "user": "", "job": "1"}
ODD = {"cluster": "it's", "partition": ["o'clock"], "node": "n'1", "user": "o'neil", "job": "7"}
NOTHING = {"cluster": "", "partition": [], "node": "", "user": "", "job": ""}


def frames(reader, variables, since=SINCE, until=UNTIL, switch=False):
    """The rows of every query, by dashboard and title, each checked for the shape that its panel needs."""
    found = {}
    # Without the role's search path, which a role made by hand does not have.
    with psycopg.connect(reader.url, row_factory=dict_row, options="-c search_path=public") as connection:
        for name, dashboard in DASHBOARDS.items():
            for request in requests(dashboard, since, until, variables, switch):
                cursor = connection.execute(request.sql.encode())
                types = {column.name: column.type_display for column in cursor.description}
                assert len(types) == len(cursor.description)
                assert set(types.values()) <= {*NUMBERS, TEXT, TIME}, request.title
                rows = found[name, request.title] = cursor.fetchall()
                if request.form == "time_series":
                    assert types.pop("time") in (TIME, "numeric", "float8")
                    assert [row["time"] for row in rows] == sorted(row["time"] for row in rows)
                    assert len({(row["time"], row.get("metric")) for row in rows}) == len(rows), request.title
                    if types.pop("metric", None):
                        assert len(types) == 1
                        assert all(row["metric"] for row in rows)
                    assert set(types.values()) <= NUMBERS
    return found


def test_the_committed_files_are_current():
    committed = {path.name: path.read_text() for path in FOLDER.glob("dashboards/monster/*")}
    assert committed == dashboard_files(), "run: python -m generate"


@pytest.mark.parametrize("name", ["overview", "queue", "nodes", "jobs", "power", "health"])
def test_links_variables_and_overrides_name_what_exists(name):
    dashboard = DASHBOARDS[name]
    variables = {each: [v["name"] for v in DASHBOARDS[each]["templating"]["list"]] for each in DASHBOARDS}
    text = json.dumps(dashboard)
    assert variables[name][:3] == ["datasource", "cluster", "partition"]
    assert set(re.findall(r"\$\{?([a-z]\w*)", text)) <= set(variables[name])
    for target, variable in re.findall(r"/d/monster-(\w+)\?[^\"]*var-(\w+)=", text):
        assert variable in variables[target]
    assert dashboard["links"][0]["tags"] == dashboard["tags"]
    assert len({panel["id"] for panel in dashboard["panels"]}) == len(dashboard["panels"])
    for panel in (panel for panel in dashboard["panels"] if panel["type"] != "row"):
        query = panel["targets"][0]["rawSql"]
        assert ("::text[]))[1]" in query) == (panel.get("repeat") == "partition")
        for override in panel.get("fieldConfig", {}).get("overrides", ()):
            assert re.search(rf'AS "?{override["matcher"]["options"]}\b', query)


def test_whole_cluster(reader, truth):
    job = max(truth.holdings, key=lambda held: held.start_time < T0 + 1800 and (held.end_time or 0)).job_id
    found = frames(reader, DEMO | {"job": str(job)})
    assert {title for (_, title), rows in found.items() if not rows} == {
        "@Detail deleted",
        "Errors",
        "Records that could not be read",
        "Temperatures",
        "Fans",
    }
    assert {title for (_, title), rows in found.items() if rows and "No BMCs" in rows[0].get("Note", "")} == {
        *(
            "Its hardware",
            "Its BMC",
            "Its hardware events",
            "Hardware events on its nodes",
            "Hardware events",
        ),
        *("Nodes by inlet temperature", "Unhealthy nodes", "BMCs that fail or need attention"),
        "Nodes that differ from their peers",
    }
    installed = sum(kind.cpus for kind in truth.kinds.values())
    for row in found["overview", "CPUs: (all)"]:
        time, *classes = row.values()
        unobserved = GAP[0] <= epoch(time) < GAP[1]
        assert set(classes) == {None} if unobserved else sum(classes) == pytest.approx(installed)
    for panel, column in {
        ("queue", "Jobs: (all)"): "value",
        ("nodes", "Load and allocated CPUs"): "allocated",
        ("jobs", "Load of its nodes"): "value",
    }.items():
        in_gap = [row[column] for row in found[panel] if GAP[0] <= epoch(row["time"]) < GAP[1]]
        assert set(in_gap) == {None}, panel
    assert [
        row["mean"] for row in found["health", "Duration of a poll"] if GAP[0] <= row["time"] < GAP[1]
    ] == [None]
    (gap,) = found["nodes", "@Not observed"]
    assert (epoch(gap["time"]), epoch(gap["timeend"])) == GAP
    assert {row["User"]: float(row["CPU-hours"]) for row in found["jobs", "Usage"]} == pytest.approx(
        dict(truth.used("cpus", lambda run: run.user_name)), abs=0.051
    )
    assert found["nodes", "Reliability"][0]["Outages"] == sum(
        SINCE <= o.start < UNTIL for o in truth.outages()
    )
    assert {row["Node"] for row in found["jobs", "What it held on each node"]} == {
        held.node for held in truth.holdings if held.job_id == job
    }


@pytest.mark.parametrize("days", [0, 30])
def test_several_partitions_stand_side_by_side(reader, truth, days):
    switch = bool(reader.value("SELECT count(*) FROM pg_extension WHERE extname = 'timescaledb'"))
    found = frames(reader, DEMO | {"partition": ["batch", "short"]}, SINCE - days * 86_400, switch=switch)
    for name, prefixes in {"batch": ("cpu", "smt"), "short": ("cpu", "smt", "mix")}.items():
        _, *classes = found["overview", f"CPUs: {name}"][-1].values()
        assert sum(classes) == pytest.approx(
            sum(kind.cpus for kind in truth.kinds.values() if kind.prefix in prefixes)
        )
    assert {row["Partition"] for row in found["queue", "Waits by partition and size"]} == {"batch", "short"}
    assert {row["node"][:3] for row in found["nodes", "$node"]} == {"cpu", "smt", "mix"}


@pytest.mark.parametrize("partitions", [["o'clock"], ["batch", "o'clock"]])
def test_names_with_quotes(reader, partitions):
    found = frames(reader, ODD | {"partition": partitions}, T0, T0 + 2 * 3600)
    assert [row["partition"] for row in found["queue", "$partition"]] == ["(all)", "batch", "o'clock"]
    (latest,) = found["overview", "At the last poll: o'clock"]
    assert (latest["CPUs allocated"], latest["Running"], latest["Pending"], latest["Age"]) == (0.25, 1, 1, 0)
    assert [(row["User"], row["CPU-hours"]) for row in found["jobs", "Usage"]] == [("o'neil", 4)]
    assert {(row["metric"], row["value"]) for row in found["jobs", "Load of its nodes"]} == {("n'1", 1.5)}
    assert [row["Job"] for row in found["nodes", "Its jobs"]] == ["7"]
    assert [row["Job"] for row in found["queue", "Waiting longest now"]] == ["8"]
    assert [row["Reason"] for row in found["nodes", "Outages"]] == ["<b>fan</b>"] * (len(partitions) - 1)


def test_the_timeline_has_a_lane_when_every_node_was_up(reader):
    """Grafana shows an error in place of a timeline without rows."""
    found = frames(reader, ODD, T0 - 600, T0 + 3600)["nodes", "Nodes that were not always up"]
    assert [(epoch(row["time"]), row["node"], row["condition"]) for row in found] == [
        (T0 - 600, "(every node)", "unobserved"),
        (T0, "(every node)", "up"),
    ]


def test_a_range_of_decades_that_ends_within_a_second(reader):
    found = frames(reader, ODD, T0 - 20 * 365 * 86_400 + 0.123, T0 + 2 * 3600 + 0.5)
    assert [(row["User"], row["CPU-hours"]) for row in found["jobs", "Usage"]] == [("o'neil", 4)]


def test_no_values_and_nonsense(reader):
    found = frames(reader, NOTHING)
    shown = {title for (_, title), rows in found.items() if rows and not rows[0].get("Note")}
    stats = {"Reliability", "Polls", "The whole cluster"}
    assert shown == {"$cluster", "$partition", "Nodes that were not always up", *stats}
    assert set(found["power", "The whole cluster"][0].values()) == {None}
    assert set(found["nodes", "Reliability"][0].values()) == {None}
    found = frames(reader, DEMO | {"partition": [], "job": "1'; --\\", "node": '"', "user": "'"})
    assert found["overview", "CPUs: "] == frames(reader, DEMO)["overview", "CPUs: (all)"]
    assert found["jobs", "Its runs"] == found["jobs", "Usage"] == found["nodes", "Its jobs"] == []


def test_the_command_writes_the_same_files_and_spares_edited_ones(tmp_path):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert monster("dashboards", tmp_path).returncode == 0
    assert files(tmp_path) == files(FOLDER)
    (edited := tmp_path / "datasources" / "monster.yaml").write_text("ours")
    refused = monster("dashboards", tmp_path)
    assert (refused.returncode, edited.read_text()) == (2, "ours")
    assert "--force" in refused.stderr
    assert monster("dashboards", tmp_path, "--force").returncode == 0
    assert files(tmp_path) == files(FOLDER)
    failed = monster("dashboards", edited)
    assert (failed.returncode, "cannot write" in failed.stderr) == (1, True)
