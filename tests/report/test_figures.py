import contextlib
import math
from collections import Counter
from datetime import datetime

import numpy as np
import pytest
from psycopg.conninfo import make_conninfo

from monster.cli.app import run
from monster.cli.commands.demo import fill
from monster.collect.loading import load
from monster.demo import past
from monster.records import AccountingRow, Run
from monster.store.database import Database
from monster.store.session import Session
from tests.harness import Db
from tests.replay import node, partition
from tests.report import kth
from tests.report.site import DAY, MONDAY, NASTY


def pool(figures, name):
    (found,) = [
        each for each in figures["plan"]["outlooks"] if name in (each["partition"], each["gpu_model"])
    ]
    return found


@pytest.mark.parametrize(
    ("flags", "since", "until"),
    [((), "1997-07-01", "1997-08-01"), (("--from", "1996"), "1996-01-01", "1998-01-01")],
)
def test_a_real_trace_adds_up_as_its_file_does(report, imported, public, flags, since, until):
    figures, trace = report(imported, "--timezone", kth.ZONE, *flags), kth.read_trace(public)
    since, until = (
        datetime.fromisoformat(day).replace(tzinfo=kth.ZONE).timestamp() for day in (since, until)
    )
    started, waits = (trace.start >= since) & (trace.start < until), trace.start - trace.submit
    ended = (trace.end >= since) & (trace.end < until)
    assert (figures["runs_started"], figures["runs_ended"]) == (started.sum(), ended.sum())
    hours = trace.cpu_seconds(since, until) / 3600
    assert figures["usage"]["total"]["cpu_hours"] == pytest.approx(hours.sum(), rel=1e-12)
    for use in figures["usage"]["users"]:
        assert use["cpu_hours"] == pytest.approx(hours[trace.user == int(use["name"])].sum())
    for row in (figures["waits"], *figures["waits_by_partition_and_size"]):
        top = row["up_to_cpus"]
        chosen = started & ((trace.cpus <= top) & (trace.cpus > top / 4) if top else True)
        assert row["runs"] == chosen.sum()
        expected = np.percentile(waits[chosen], [50, 95])
        assert [row["submit_median_seconds"], row["submit_p95_seconds"]] == pytest.approx(expected)


def test_accounting_alone_gives_a_forecast_and_says_what_is_missing(report, imported, public):
    figures = report(imported, "--timezone", kth.ZONE)
    assert [figures[part] for part in ("hours", "wait_causes", "reliability")] == [None] * 3
    assert (figures["observed_share"], len(figures["left_out"])) == (0, 5)
    assert "The forecast leaves out memory and GPUs" in figures["left_out"][-1]
    (outlook,) = figures["plan"]["outlooks"]
    (trend,) = outlook["trends"]
    assert trend["history"] == pytest.approx(kth.weekly_cpus(kth.read_trace(public)))
    assert (trend["forecast"]["growth_per_week"], trend["crossing"], outlook["purchase"]) == (0, None, None)
    assert "capacity-bound" in figures["findings"]["Outlook"]
    assert figures["usage"]["total"]["memory_gib_hours"] is None


def test_the_last_full_month_against_the_one_before(report, site):
    figures = report(site, "--cpu-rate", 0.5)
    assert (figures["start_time"], figures["end_time"]) == ("2026-03-01T00:00:00Z", "2026-04-01T00:00:00Z")
    # February begins on day 27, and March on day 55.
    february, march = (
        24 * sum(20 + 2 * (day // 7) for day in days) for days in (range(27, 55), range(55, 86))
    )
    cpus, memory = figures["hours"]
    assert (cpus["period"]["hours"]["allocated"], cpus["previous"]["hours"]["allocated"]) == (march, february)
    assert cpus["period"]["hours"]["down"] == 64 * 48
    assert sum(cpus["period"]["hours"].values()) == cpus["period"]["total_hours"] == 128 * 24 * 31
    assert memory["period"]["hours"]["allocated"] == pytest.approx(march * 500 / 1024)
    assert [(use["name"], use["cost"]) for use in figures["usage"]["accounts"]] == [(NASTY, march / 2)]
    assert (figures["waits"]["eligible_median_seconds"], figures["waits"]["submit_median_seconds"]) == (
        60,
        600,
    )
    assert figures["demand"]["pieces"][3]["cpus"] == {"running": 36, "waiting": 0, "installed": 128}
    assert f"{march / (128 * 24 * 31):.0%} of the CPUs" in figures["findings"]["Use"]


def test_a_short_period_has_its_demand_by_the_hour(report, site):
    # The job of week 1 is eligible for the last minute of week 0.
    demand = report(site, "--from", "2026-01-11 22:30", "--to", "2026-01-12 01:00")["demand"]
    assert [(each["cpus"]["running"], each["cpus"]["waiting"]) for each in demand["pieces"]] == [
        (20, 0),
        (20, pytest.approx(22 / 60)),
        (22, 0),
    ]


def test_reliability(report, site):
    reliability = report(site)["reliability"]
    assert (reliability["availability"], reliability["mttr_hours"]) == (pytest.approx(60 / 62), 48)
    assert [(each["reason"], each["cpu_hours"]) for each in reliability["reasons"]] == [(NASTY, 64 * 48)]
    offenders = reliability["repeat_offenders"]
    assert [(each["node"], each["outages"], each["hours"]) for each in offenders] == [("n2", 2, 72)]
    assert report(site, "--partition", NASTY)["reliability"]["availability"] == 1


def test_when_a_partition_runs_out_and_what_to_buy(report, site):
    figures = report(site)
    busy = pool(figures, NASTY)
    trend = busy["trends"][0]
    assert (trend["resource"], trend["forecast"]["growth_per_week"]) == ("cpu", pytest.approx(2))
    # 80% of 64 CPUs is passed in week 16, and week 39 needs 98 / 0.8 of them.
    assert (trend["crossing"]["expected"], busy["purchase"]["nodes"]) == ("2026-04-27", 1)
    assert pool(report(site, "--target", 50), NASTY)["purchase"]["nodes"] == math.ceil((98 / 0.5 - 64) / 64)
    assert (busy["asked"]["gib_per_cpu"], busy["installed"]["gib_per_cpu"]) == (500 / 1024, 1000 / 1024)
    assert pool(figures, "spare")["trends"][0]["crossing"]["verdict"] == "no"
    assert "27 Apr 2026" in figures["findings"]["Outlook"]


def test_a_short_history_gives_no_date(report, site):
    figures = report(site, "--to", "2026-03-20")
    assert {trend["crossing"] for each in figures["plan"]["outlooks"] for trend in each["trends"]} == {None}
    assert (
        figures["findings"]["Outlook"] == "No forecast yet: it needs 12 whole weeks of history, and has 10."
    )
    assert list(pool(figures, NASTY)["pressures"]) == ["cpu", "memory"]


def test_one_poll_and_months_of_accounting_plan_for_gpus(report, db, slurm, rig):
    """Weeks 8 and 9 are missing from the accounting, which must not pass for a fall in demand."""
    gpus = {"gpus": 7, "gpu_models": ("a100",), "gpu_counts": (7,)}
    rows = [
        AccountingRow(
            Run(day + 1, start, "COMPLETED", partition="gpu", cpus=2, start_time=start, end_time=end, **gpus)
        )
        for day in range(20 * 7)
        for start, end in [(MONDAY + day * DAY, MONDAY + (day + 1) * DAY - 1)]
        if day // 7 not in (8, 9)
    ]
    nodes = [node(name, partitions=["gpu", "all"], gres="gpu:a100:4") for name in ("n1", "n2")]
    slurm.show(nodes=nodes, partitions=[partition(name, "n[1-2]") for name in ("gpu", "all")])
    rig.poll(MONDAY + 20 * 7 * DAY)
    with contextlib.closing(Session(Database(db.url))) as session:
        load(session, "lab", rows)
    figures = report(db)
    for name in ("gpu", "all", "a100"):
        outlook = pool(figures, name)
        trend = outlook["trends"][0]
        assert (trend["resource"], trend["crossing"]["verdict"]) == ("gpu", "already")
        assert trend["history"] == pytest.approx([7] * 15, rel=1e-4)
        assert outlook["purchase"]["nodes"] == 1
    assert (pool(figures, "gpu")["asked"]["cpus_per_gpu"], pool(figures, "gpu")["shares_nodes_with"]) == (
        pytest.approx(2 / 7),
        ["all"],
    )


def test_a_partition_and_rates_against_the_simulator(report, db, tmp_path):
    end = MONDAY + DAY
    fill(Database(db.url), tmp_path, end, 1)
    cluster = past.cluster_at(end - 3600, record=True)
    cluster.advance(end)
    runs = {(each.job_id, each.submit_time): each for each in cluster.history.runs}
    costs = Counter()
    for held in cluster.history.holdings:
        hours = max((held.end_time or end) - max(held.start_time, end - 3600), 0) / 3600
        if (its := runs[held.job_id, held.submit_time]).partition == "gpu" and hours:
            gpu_rate = 3 if held.node.startswith("gpu") else 1
            # The simulator's cards have four shards each.
            cards = held.gpus + held.shards / 4
            costs[its.account] += hours * (cards * gpu_rate + held.memory_mib / 1024 * 0.01)
    (tmp_path / "rates.toml").write_text("[report]\nmemory_rate = 0.01\ngpu_model_rates = { a100 = 3 }")
    figures = report(db, "-p", "gpu", "--config", tmp_path / "rates.toml", "--gpu-rate", 1)
    assert {use["name"]: use["cost"] for use in figures["usage"]["accounts"]} == pytest.approx(
        costs, abs=0.005
    )
    assert {each["partition"] for each in figures["plan"]["outlooks"]} == {"gpu"}
    assert figures["observed_share"] == 1


def test_the_read_only_role_gets_the_same_report(report, site):
    name = site.value("SELECT current_database()") + "_reader"
    assert run(["db", "reader", name, "--database-url", site.url]) == 0
    assert report(Db(make_conninfo(site.url, user=name))) == report(site)
