"""config/alerts.yml, run by promtool."""

import json
import re
import subprocess

from tests.metrics.scraping import ALERTS, program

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
}
STRANDED = {'slurm_unallocatable_cpus{cause="memory"}': 251}
# What differs from HEALTHY, and the one alert, if any, that fires at each minute.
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
]


def series_of(cluster, values):
    for series, value in values.items():
        name, _, labels = series.rstrip("}").partition("{")
        yield {
            "series": f'{name}{{job="monster",cluster="{cluster}",{labels}}}',
            "values": value if isinstance(value, str) else f"{value}x180",
        }


def expectations(firing):
    for minute, fires in firing.items():
        for alert, summary in SUMMARIES.items():
            labels = {"job": "monster", "cluster": "ill", "severity": SEVERITIES[alert]}
            expected = [{"exp_labels": labels, "exp_annotations": {"summary": summary}}] * (alert == fires)
            yield {"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": expected}


def test_each_alert_fires_in_time_and_only_for_its_cluster(tmp_path):
    assert {alert for _, firing in CASES for alert in firing.values()} == {None, *SUMMARIES}
    tests = [
        {
            "interval": "1m",
            "input_series": [*series_of("well", HEALTHY), *series_of("ill", HEALTHY | changes)],
            "alert_rule_test": list(expectations(firing)),
        }
        for changes, firing in CASES
    ]
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    for arguments in (["check", "rules", ALERTS], ["test", "rules", tmp_path / "tests.yml"]):
        done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
