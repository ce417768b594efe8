"""config/alerts.yml, run by promtool."""

import json
import re
import subprocess

from tests.metrics.scraping import ALERTS, ROOT, program

RULES = ALERTS.read_text()
SUMMARIES = dict(re.findall(r"alert: (\w+).*?summary: ([^\n]+)", RULES, re.DOTALL))
SEVERITIES = dict(re.findall(r"alert: (\w+).*?severity: (\w+)", RULES, re.DOTALL))

# A value a minute, for three hours. The cluster is large, and mostly asleep.
HEALTHY = {
    "up": 1,
    "monster_up": 1,
    "monster_polls_total": "0+1x180",
    "monster_failed_polls_total": "0x60 1x119",
    "monster_poll_duration_seconds": 59,
    "monster_poll_interval_seconds": 60,
    "monster_database_up": 1,
    "monster_source_spool_bytes": 80,
    "monster_source_spool_limit_bytes": 100,
    "monster_rejected_records": 0,
    "monster_unreadable_fields": 0,
    'slurm_capacity_cpus{class="down"}': 100,
    'slurm_capacity_cpus{class="powered_down"}': 500,
    'slurm_capacity_cpus{class="maintenance"}': 400,
    'slurm_unallocatable_cpus{cause="memory"}': 250,
    'slurm_unallocatable_cpus{cause="system"}': 50,
    'slurm_queue_pending_by_reason{reason="Resources"}': 3,
    "slurm_scheduler_dbd_queue_size": 5000,
    'monster_source_up{source="bmc"}': 1,
    'monster_source_up{source="shares"}': 0,
    'monster_source_spool_bytes{source="bmc"}': 800,
    'monster_source_spool_limit_bytes{source="bmc"}': 1000,
    'monster_node_health{node="n1"}': 1,
    'monster_node_inlet_celsius{node="n1"}': 32,
    'monster_node_info{node="n1",bmc="b1",model="R750",service_tag="TAG1",rack="r1"}': 1,
    'monster_node_info{node="n2",bmc="b2"}': 1,
}
N1 = {"node": "n1", "bmc": "b1", "model": "R750", "service_tag": "TAG1", "rack": "r1"}
STRANDED = {'slurm_unallocatable_cpus{cause="memory"}': 251}


def failing(problem, *nodes, values=1):
    return {f'monster_bmc_problem{{node="{node}",problem="{problem}"}}': values for node in nodes}


# What differs from HEALTHY, the one alert, if any, that fires at each minute, and its further labels.
CASES = [
    ({}, {1: None, 70: None, 170: None}),
    ({"up": "1x9 0x9 1x9"}, {11: None, 12: "MonsterUnreachable", 21: None}),
    ({"monster_up": "1x9 0 0 1 0x9 1x9"}, {12: None, 15: None, 16: "MonsterPollsFailing", 24: None}),
    ({"monster_failed_polls_total": "0+0.3x180"}, {15: None, 60: "MonsterPollsUnreliable"}),
    ({"monster_poll_duration_seconds": 61}, {14: None, 15: "MonsterPollsSlow"}),
    (
        {"monster_database_up": 0, "monster_failed_polls_total": "0+1x180"},
        {4: None, 5: "MonsterDatabaseDown", 90: "MonsterDatabaseDown"},
    ),
    ({"monster_source_spool_bytes": "70+1x30"}, {10: None, 11: "MonsterSpoolFilling"}),
    ({"monster_unreadable_fields": 1}, {14: None, 15: "MonsterRecordsRejected"}),
    ({"monster_rejected_records": 1}, {14: None, 15: "MonsterRecordsRejected"}),
    ({'slurm_capacity_cpus{class="down"}': 101}, {14: None, 15: "SlurmCapacityDown"}),
    (STRANDED, {119: None, 120: "SlurmCapacityStranded"}),
    (STRANDED | {'slurm_queue_pending_by_reason{reason="Resources"}': "_"}, {150: None}),
    ({"slurm_scheduler_dbd_queue_size": 5001}, {9: None, 10: "SlurmAccountingBacklog"}),
    ({'monster_source_spool_bytes{source="bmc"}': 801}, {0: "MonsterSpoolFilling"}, {"source": "bmc"}),
    (
        {'monster_source_up{source="bmc"}': 0} | failing("unreachable", "n1", "n2"),
        {4: None, 5: "MonsterBmcPollsFailing", 60: "MonsterBmcPollsFailing"},
        {"source": "bmc"},
    ),
    (
        failing("unreachable", "n1", values="1x19 stale"),
        {14: None, 15: "BmcUnreachable", 21: None},
        N1 | {"problem": "unreachable"},
    ),
    *(
        (failing(problem, "n1", "n2"), {4: None, 5: "BmcAccessFailing"}, {"problem": problem})
        for problem in ("login", "certificate", "changed certificate")
    ),
    *(
        (failing(problem, "n1", "n2"), {29: None, 30: "BmcRepliesUnusable"}, {"problem": problem})
        for problem in ("mapping", "reply")
    ),
    ({'monster_node_health{node="n1"}': 2}, {1: None, 2: "NodeHealthCritical"}, N1),
    ({'monster_node_inlet_celsius{node="n1"}': 33}, {9: None, 10: "NodeInletWarm"}, N1),
]


def series_of(cluster, values):
    for series, value in values.items():
        name, _, labels = series.rstrip("}").partition("{")
        yield {
            "series": f'{name}{{job="monster",cluster="{cluster}",{labels}}}',
            "values": value if isinstance(value, str) else f"{value}x180",
        }


def expectations(firing, more_labels=()):
    for minute, fires in firing.items():
        for alert, summary in SUMMARIES.items():
            labels = {"job": "monster", "cluster": "ill", "severity": SEVERITIES[alert], **dict(more_labels)}
            expected = [{"exp_labels": labels, "exp_annotations": {"summary": summary}}] * (alert == fires)
            yield {"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": expected}


def test_each_alert_fires_in_time_and_only_for_its_cluster(tmp_path):
    assert {alert for _, firing, *_ in CASES for alert in firing.values()} == {None, *SUMMARIES}
    tests = [
        {
            "interval": "1m",
            "input_series": [*series_of("well", HEALTHY), *series_of("ill", HEALTHY | changes)],
            "alert_rule_test": list(expectations(*outcome)),
        }
        for changes, *outcome in CASES
    ]
    run_promtool(tmp_path, tests)


def test_the_documented_sum_counts_each_node_once(tmp_path):
    """One host polls Slurm, and two split the BMCs, with n2 in both parts. n1 is also in another cluster."""
    exported = [
        *(("a", "head", node, "slurm", 100) for node in ("n1", "n2", "n3")),
        ("a", "east", "n1", "bmc", 300),
        ("a", "east", "n2", "bmc", 50),
        ("a", "west", "n2", "bmc", 50),
        ("b", "head", "n1", "slurm", 7),
    ]
    name = 'monster_node_power_watts{{cluster="{}",instance="{}",node="{}",source="{}"}}'
    (documented,) = re.findall(
        r"```promql\n(.*?)\n```", (ROOT / "docs" / "metrics.md").read_text(), re.DOTALL
    )
    sums = [{"labels": '{cluster="a"}', "value": 300 + 50 + 100}, {"labels": '{cluster="b"}', "value": 7}]
    test = {
        "interval": "1m",
        "input_series": [{"series": name.format(*labels), "values": f"{w}x5"} for *labels, w in exported],
        "promql_expr_test": [{"expr": documented, "eval_time": "2m", "exp_samples": sums}],
    }
    run_promtool(tmp_path, [test])


def run_promtool(tmp_path, tests):
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    for arguments in (["check", "rules", ALERTS], ["test", "rules", tmp_path / "tests.yml"]):
        done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
