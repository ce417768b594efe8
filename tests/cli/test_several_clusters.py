"""--cluster a,b and all. lab is the site of test_power.py, east is smaller, and old has only accounting."""

import contextlib
import re

import pytest
from msgspec.structs import replace

from monster.collect import loading
from monster.store.bmc_writer import write_bmc_poll
from monster.store.poll_log import LoggedWriter
from tests.cli.commanding import as_json
from tests.cli.test_power import END, T0, bmc_poll, store_site
from tests.harness import Rig, new_database
from tests.replay import Replay, job, node
from tests.store.test_frozen_hours import run

AT = ("--at", T0 + 1200)
WHOLE = ("--from", T0, "--to", T0 + END)


def show_east(slurm):
    times = {"submit_time": T0 + 300, "start_time": T0 + 300, "end_time": T0 + 9000}
    busy = node("n2", alloc_cpus=2, alloc_memory=1000, state=["MIXED"], partitions=["batch", "fat"])
    down = node("e1", state=["DOWN"], reason="fan")
    slurm.show(cluster="east", nodes=[busy, down], jobs=[job(1, {"n2": 2}, partition="fat", **times)])


@pytest.fixture(scope="module")
def site(postgresql_url, tmp_path_factory):
    with new_database(postgresql_url) as db, Replay() as slurm:
        store_site(db, slurm, tmp_path_factory.mktemp("lab"))
        show_east(slurm)
        with contextlib.closing(Rig(db, slurm.url, interval=600)) as rig:
            for now in (600, 1200, 1800):
                rig.poll(T0 + now)
            polls = (replace(bmc_poll(time), cluster="east") for time in range(1200, 1801, 60))
            LoggedWriter(rig.writer.session, "bmc", write_bmc_poll).write(*polls)
            loading.load(rig.writer.session, "old", [run(1, 1, 2, used=3600.0)], file="jobs")
        yield db


@pytest.fixture
def ask(command, site):
    return lambda *words: command(*words, "--database-url", site.url)


@pytest.mark.parametrize(
    "words",
    [
        ("nodes", *AT),
        ("nodes", "-R", *AT),
        ("nodes", "-R", "--from", T0, *AT),
        ("util", *AT),
        ("partitions", *AT),
        ("power", "--by", "node", *AT),
        ("power", "--by", "account", *WHOLE),
    ],
    ids=lambda words: " ".join(each for each in words if isinstance(each, str)),
)
def test_rows_are_those_of_each_cluster_with_its_name(ask, words):
    alone = {name: as_json(ask, *words, "--cluster", name) for name in ("east", "lab")}
    assert "cluster" not in alone["east"][0]
    expected = [{"cluster": name, **row} for name, rows in alone.items() for row in rows]
    assert as_json(ask, *words, "--cluster", "east, lab,east") == expected
    assert as_json(ask, *words, "--cluster", "all") == expected
    assert ask(*words, "--cluster", "all", "--format", "csv").out.startswith("cluster,")
    table = ask(*words, "--cluster", "all")
    assert (table.status, "east" in table.out, "old" in table.err) == (0, True, True)


def test_totals_are_of_all_together(ask):
    totals = ask("nodes", *AT, "--cluster", "all").out.partition("Totals")[2].splitlines()[3:]
    assert [line.split()[:2] for line in totals] == [["east", "2"], ["lab", "3"], ["Total", "5"]]
    together = ask("util", *AT, "--cluster", "all").out.partition("Together")[2]
    assert re.search(r"Configured +5 +40 ", together)
    assert re.search(r"Down +1 +8 ", together)
    kw = [row["kw"] for row in as_json(ask, "power", *AT, "--cluster", "all")]
    assert ask("power", *AT, "--cluster", "all").out.splitlines()[-1].split()[:2] == [
        "Total",
        f"{sum(kw):.2f}",
    ]
    # The clusters' means and peaks are of different times.
    assert ask("power", *WHOLE, "--cluster", "all").out.splitlines()[-1].split()[2:4] == ["-", "-"]


def test_jobs_come_in_the_order_of_submission_and_share_the_limit(ask):
    def listed(*flags):
        return [
            (row["cluster"], row["job_id"]) for row in as_json(ask, "jobs", "--cluster", "east,lab", *flags)
        ]

    assert listed() == [("lab", 2), ("lab", 3), ("east", 1), ("lab", 1)]
    assert listed("--limit", 2) == [("east", 1), ("lab", 1)]
    assert listed("-p", "fat") == [("east", 1)]
    assert listed("-A", "biology") == [("lab", 2), ("lab", 3)]
    assert "takes in no sub-accounts" in ask("jobs", "--cluster", "lab", "-A", "biology").err


def test_efficiency_has_a_line_for_each_user_of_each_cluster(ask):
    flags = ("efficiency", "--cluster", "all", "--from", T0)
    rows = as_json(ask, *flags)
    assert [(row["cluster"], row["unused_cpu_hours"]) for row in rows] == [("old", 47), ("lab", None)]
    assert ask(*flags).out.splitlines()[-1].split()[:3] == ["Total", "4", "47"]
    assert [row["cluster"] for row in as_json(ask, *flags, "-u", "ada")] == ["old"]
    assert ask("efficiency", "--cluster", "all").status == 0


def test_a_partition_need_only_be_in_one_cluster(ask):
    rows = as_json(ask, "nodes", *AT, "--cluster", "all", "-p", "fat")
    assert [(row["cluster"], row["node"]) for row in rows] == [("east", "n2")]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["job", "1", "--cluster", "all"], 2, "one cluster at a time"),
        (["node", "n2", "--cluster", "east,lab"], 2, "one cluster at a time"),
        (["report", "--cluster", "all"], 2, "one cluster at a time"),
        (["export", "jobs", "--cluster", "all"], 2, "one cluster at a time"),
        (["jobs", "-w", "n2", "--cluster", "all"], 2, "nodes of one cluster"),
        (["power", "-w", "n2", "--cluster", "all"], 2, "nodes of one cluster"),
        (["jobs", "--cluster", "east,west"], 2, "no cluster 'west'"),
        (["jobs", "--cluster", ","], 2, "no cluster ','"),
        (["nodes", "-p", "thin", "--cluster", "all"], 2, "no partition 'thin'"),
        (["util", "--at", T0 + 6000, "--cluster", "all"], 1, "monster: east: "),
        (["import", "--undo", "--cluster", "east,lab"], 2, "would store a cluster of that name"),
        (["backfill", "--since", "1h", "--cluster", "all"], 2, "would store a cluster of that name"),
        (["collect", "--once", "--cluster", "all"], 2, "would store a cluster of that name"),
        (["jobs"], 2, "several clusters are stored"),
    ],
)
def test_refusals(ask, words, status, message):
    done = ask(*words)
    assert (done.status, done.out, message in done.err) == (status, "", True), done.err


def test_live_clusters_need_no_database(command, slurm, tmp_path):
    with Replay() as east:
        slurm.show()
        show_east(east)
        tables = (
            f'[[clusters]]\nname = "{name}"\nslurm.url = "{url}"\n'
            for name, url in (("lab", slurm.url), ("east", east.url))
        )
        (tmp_path / "monster.toml").write_text("".join(tables))
        flags = ("--config", tmp_path / "monster.toml", "--cluster", "all")
        rows = as_json(command, "nodes", *flags)
        assert [(row["cluster"], row["node"]) for row in rows] == [
            ("lab", "n1"),
            ("lab", "n2"),
            ("east", "e1"),
            ("east", "n2"),
        ]
        assert {row["cluster"] for row in as_json(command, "util", "-p", "fat", *flags)} == {"east"}
        east.replies = {}
        done = command("nodes", *flags)
    assert (done.status, done.out, "monster: east: " in done.err) == (1, "", True)
