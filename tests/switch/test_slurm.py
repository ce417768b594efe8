"""What MonSter stored of a known history comes back as that history."""

import json
import time

import pytest

from monster.collect.conversion import slices
from tests.harness import epoch, moment, new_database
from tests.switch.history import NODES, T0, Monster, Truth, address, sacct, tag
from tests.switch.old import LAYOUTS, Old

PLAIN = [
    Truth(1, 10, 15, 1000, {"n1": 8, "n2": 4, "n3": 1}),
    # It was first seen waiting, and was then given more than it had asked for.
    Truth(2, 20, 400, 2000, {"n2": 16}, "FAILED", code=3, asked=1),
    # No poll saw it run.
    Truth(3, 605, 610, 640, {"n3": 2}, user="bob"),
    Truth(4, 700, None, 900, state="CANCELLED"),
    Truth(5, 1500, 1505, 3300, {"n3": 4}, "CANCELLED", signal=9),
]
ODD = [
    Truth(6, 100, 105, 500, {"n1": 2}, "REQUEUED"),
    Truth(6, 501, 508, 1300, {"n4": 2}, restarts=1),
    # Its id is used again.
    Truth(7, 130, 135, 420, {"n1": 3}, user="bob"),
    Truth(7, 2400, 2405, 2800, {"n2": 5}, user="carol"),
    Truth(8, 1210, 1215, 2900, {"n1": 6}, suspended=(1790, 2390)),
]
RUNS = "SELECT job_id, submit_time, start_time, end_time, state, cpus FROM jobs ORDER BY 1, 2"
HELD = """SELECT job_id, node, start_time, end_time, cpus FROM allocations ORDER BY 1, 3, 2"""


def at(seconds):
    return None if seconds is None else moment(T0 + seconds)


def true_runs(runs):
    return [
        (run.job_id, at(run.submit), at(run.start), at(run.end), run.state, sum(run.cpus.values()) or 1)
        for run in runs
    ]


def true_cpu_hours(runs):
    seconds = {id(run): run.end - run.start - run.suspended[1] + run.suspended[0] for run in runs if run.cpus}
    return sum(seconds.get(id(run), 0) * sum(run.cpus.values()) for run in runs) / 3600


def cpu_hours(db):
    return db.value("SELECT sum(cpu_hours) FROM usage_hours(%s, %s)", at(0), at(7200))


def everything(db):
    queries = ["jobs", "allocations", "node_states", "node_samples", "node_aliases", "gaps", "hourly_usage"]
    return {view: sorted(map(repr, db.rows(f"SELECT * FROM {view}"))) for view in queries}


def write_hosts(folder):
    path = folder / "hosts.csv"
    path.write_text(
        "hostname,bmc,service_tag\n" + "".join(f"{node},bmc-{node},{tag(node)}\n" for node in NODES)
    )
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout(db, old_db, switch, layout, tmp_path):
    monster = Monster(Old(old_db, layout, indexed=layout != "2024"), PLAIN, second=1)
    monster.down["n4"] = range(10, 20)
    minutes = [minute for minute in range(60) if not 40 <= minute < 45]
    monster.poll(minutes, without_jobs=[30, 31])

    result = switch(monster.old, "--hosts", write_hosts(tmp_path))

    for table, row in result.items():
        assert (row["read"], row["left_out"]) == (old_db.value(f"SELECT count(*) FROM {table}"), 0)
    assert db.rows(RUNS) == true_runs(PLAIN)
    held = [
        (run.job_id, node, at(run.start), at(run.end), run.cpus[node]) for run in PLAIN for node in run.cpus
    ]
    if layout == "2024":
        # MonSter kept only an even split.
        held[:3] = [(*each[:4], cpus) for each, cpus in zip(held, (5, 4, 4), strict=False)]
    assert db.rows(HELD) == held
    guessed = db.column("SELECT DISTINCT job_id FROM allocations WHERE estimated ORDER BY 1")
    assert guessed == ([1] if layout == "2024" else [])
    assert db.rows("SELECT exit_code, exit_signal FROM jobs WHERE job_id IN (2, 5) ORDER BY job_id") == [
        (3, None),
        (0, None if layout == "2025" else 9),
    ]
    unknown = "account, qos, gpus, billing, time_limit_minutes, array_job_id, array_task_id"
    assert db.rows(f"SELECT DISTINCT source, {unknown} FROM jobs") == [("MonSter", *[None] * 7)]
    assert db.value("SELECT memory_mib FROM jobs WHERE job_id = 2") == 1600
    assert db.row("SELECT sum(cpu_hours), sum(gpu_hours) FROM usage_hours(%s, %s)", at(0), at(3600)) == (
        pytest.approx(true_cpu_hours(PLAIN)),
        None,
    )

    samples = db.rows("SELECT time, cpu_load, memory_used_mib FROM node_samples WHERE node = 'n4' ORDER BY 1")
    assert samples == [
        (at(60 * minute + 1), *((None, None) if 10 <= minute < 20 else (minute / 100, 1000 + 10 * minute)))
        for minute in minutes
    ]
    assert db.rows(
        "SELECT state, start_time, end_time, estimated FROM node_states WHERE node = 'n4' ORDER BY 2"
    ) == [
        ("IDLE", at(1), at(601), False),
        ("DOWN", at(601), at(1201), False),
        ("IDLE", at(1201), at(2401), True),
        ("IDLE", at(2701), at(3601), True),
    ]
    gaps = [(at(1801), at(1921)), (at(2401), at(2701))]
    assert db.rows("SELECT start_time, end_time FROM gaps ORDER BY 1") == gaps
    assert db.rows("SELECT start_time, end_time FROM unobserved(%s, %s)", at(1), at(3601)) == gaps
    observed = db.row(
        "SELECT observed_hours, jobs_observed_hours, imported_hours FROM coverage(%s, %s)", at(1), at(3601)
    )
    assert observed == pytest.approx([53 / 60] * 3)
    assert db.rows("SELECT * FROM capacity_hours(%s, %s)", at(0), at(3600)) == []
    for step in ("5 minutes", "1 hour"):
        assert db.value("SELECT count(jobs) FROM queue_series(%s, %s, 'lab', %s)", at(0), at(3600), step) == 0

    for table in ("state", "cpu_load", "node_jobs"):
        query = (
            f"SELECT timestamp, servicetag FROM slurm.{table} JOIN public.nodes USING (nodeid) ORDER BY 1, 2"
        )
        assert db.rows(query) == old_db.rows(query)
    assert db.row("SELECT bmc_address, service_tag FROM node_aliases WHERE node = 'n2'") == (
        None if layout == "omnia" else address("n2"),
        "TAG2",
    )


def test_a_requeue_a_reused_id_and_a_suspension_are_told_apart(db, old_db, switch):
    monster = Monster(Old(old_db), ODD).poll(range(60))
    switch(monster.old)

    assert db.rows(
        "SELECT job_id, submit_time, start_time, end_time, state, cpus, user_name, name, estimated "
        "FROM jobs ORDER BY 1, 2"
    ) == [
        # The earlier runs reach from their first sighting to their last.
        (6, at(100), at(120), at(481), "REQUEUED", 2, "ann", "of ann", True),
        (6, at(508), at(508), at(1300), "COMPLETED", 2, "ann", "of ann", True),
        (7, at(130), at(180), at(361), "UNKNOWN", 3, None, "of bob", True),
        (7, at(2405), at(2405), at(2800), "COMPLETED", 5, "carol", None, True),
        (8, at(1210), at(1215), at(2900), "COMPLETED", 6, "ann", "of ann", False),
    ]
    assert db.rows("SELECT start_time, end_time, cpus FROM allocations WHERE job_id = 8 ORDER BY 1") == [
        (at(1215), at(1800), 6),
        (at(1800), at(2400), 0),
        (at(2400), at(2900), 6),
    ]


def test_what_monster_lost_sight_of_ends_at_its_last_sighting(db, old_db, switch):
    runs = [
        Truth(1, 10, 15, 700, {"n1": 8}),
        Truth(2, 20, None, 800, state="CANCELLED"),
        Truth(3, 30, 35, 400, {"n2": 2}),
    ]
    monster = Monster(Old(old_db), runs).poll([*range(10), *range(30, 35)])
    # A value that does not fit makes MonSter drop a poll's job rows, and not its node_jobs.
    old_db.rows("DELETE FROM slurm.jobs WHERE job_id = 3")
    old_db.rows("INSERT INTO slurm.jobs (job_id) VALUES (99)")
    monster.old.copy("slurm.cpu_load", [(at(0), 1, 0), (at(0), 77, 0), ("2100-01-01", 1, 0)])

    result = switch(monster.old)

    assert db.rows(RUNS) == [
        (1, at(10), at(15), at(541), "UNKNOWN", 8),
        (2, at(20), None, at(20), "UNKNOWN", 1),
        (3, at(60), at(60), at(361), "UNKNOWN", 2),
    ]
    assert db.value("SELECT bool_and(estimated) FROM jobs")
    undated = "without a time, or dated in the future"
    assert result["slurm.jobs"]["reasons"] == {undated: 1}
    assert result["slurm.cpu_load"]["reasons"] == {
        "repeats another row": 1,
        "of an unknown node": 1,
        undated: 1,
    }


def test_a_run_that_was_only_seen_suspended_ran_until_its_suspension(db, old_db, switch):
    monster = Monster(Old(old_db), [Truth(1, 10, 15, None, {"n1": 4}, suspended=(33, 9999))]).poll(
        range(1, 5)
    )
    old_db.rows("UPDATE slurm.jobs SET suspend_time = %s", T0 + 33)
    switch(monster.old)
    assert db.rows(HELD) == [(1, "n1", at(15), at(33), 4)]
    assert db.value("SELECT elapsed_seconds FROM jobs") == 18


def test_a_run_that_shrinks_gives_up_its_nodes_at_the_resize(db, old_db, switch):
    whole = Truth(1, 10, 15, 1500, {"n1": 8, "n2": 4})
    monster = Monster(Old(old_db), [whole]).poll(range(13))
    whole.cpus = {"n1": 8}
    monster.poll(range(13, 30))
    old_db.rows("UPDATE slurm.jobs SET resize_time = %s", T0 + 750)
    switch(monster.old)
    assert db.rows(HELD) == [(1, "n1", at(15), at(1500), 8), (1, "n2", at(15), at(750), 4)]
    assert db.row("SELECT cpus, node_list FROM jobs") == (8, "n1")


def test_neither_slices_nor_imports_along_the_way_change_the_result(
    db, old_db, switch, postgresql_url, migrated_template, command, monkeypatch
):
    monster = Monster(Old(old_db), [*PLAIN, ODD[-1]])
    with monkeypatch.context() as patch:
        patch.setattr(slices, "_FIRST_SECONDS", 60)
        patch.setattr(slices, "_MAX_SECONDS", 240)
        for minutes in (range(9), range(9, 25), range(25, 60)):
            switch(monster.poll(minutes).old)
    assert not any(row["stored"] for row in switch(monster.old).values())
    with new_database(postgresql_url, migrated_template) as at_once:
        assert command("import", "--from-monster", old_db.url, "--database-url", at_once.url).status == 0
        assert everything(db) == everything(at_once)


def test_unfinished_jobs_are_updated_while_monster_still_writes(db, old_db, switch):
    origin = int(time.time()) // 60 * 60 - 600
    runs = [
        Truth(1, 10, 15, 400, {"n1": 8}),
        Truth(2, 20, 410, None, {"n1": 4}),
        Truth(3, 30, 35, None, {"n2": 1}),
    ]
    monster = Monster(Old(old_db), runs, origin=origin).poll(range(5))
    states = "SELECT state, start_time IS NOT NULL, end_time FROM jobs ORDER BY job_id"
    switch(monster.old)
    assert db.rows(states) == [("RUNNING", True, None), ("PENDING", False, None), ("RUNNING", True, None)]

    result = switch(monster.poll(range(5, 9)).old)

    assert db.rows(states) == [("COMPLETED", True, moment(origin + 400)), *[("RUNNING", True, None)] * 2]
    assert result["slurm.cpu_load"]["stored"] == 4 * len(NODES)
    assert db.value("SELECT count(*) FROM node_samples") == 9 * len(NODES)
    assert db.value("SELECT count(*) FROM node_states WHERE node = 'n2'") == 2


@pytest.mark.parametrize("accounting_first", [True, False])
def test_accounting_improves_on_it_in_either_order(db, old_db, switch, command, tmp_path, accounting_first):
    runs = PLAIN + ODD
    monster = Monster(Old(old_db), runs).poll(range(60))
    (tmp_path / "sacct.txt").write_text(sacct(runs))
    load = ("import", tmp_path / "sacct.txt", "--timezone", "UTC", "--database-url", db.url)
    if accounting_first:
        assert command(*load).status == 0
    switch(monster.old)
    undo = command("import", "--undo", "--database-url", db.url)
    assert undo.status == 1
    assert "cannot be undone" in undo.err
    before = everything(db)

    assert command(*load).status == 0

    started = [run for run in true_runs(runs) if run[2]]
    assert [row for row in db.rows(RUNS) if row.start_time] == started
    assert db.value("SELECT count(*) FROM jobs WHERE account = 'physics' AND NOT estimated") == len(runs)
    assert cpu_hours(db) == pytest.approx(true_cpu_hours(runs))
    assert db.rows("SELECT node, cpus, gpus FROM allocations WHERE job_id = 1 ORDER BY 1") == [
        ("n1", 8, 1),
        ("n2", 4, 1),
        ("n3", 1, 1),
    ]
    assert db.value("SELECT command FROM job_commands WHERE job_id = 1") == "/home/ann/job.sh"
    assert "0 added, 0 changed" in command(*load).out
    if not accounting_first:
        assert command("import", "--undo", "--database-url", db.url).status == 0
    assert everything(db) == before


def test_several_databases_with_shared_nodes_and_jobs_count_once(db, old_db, switch, postgresql_url):
    switch(Monster(Old(old_db), PLAIN, nodes=["n1", "n2"]).poll(range(40)).old)
    with new_database(postgresql_url) as second:
        result = switch(Monster(Old(second), PLAIN, nodes=["n3", "n2"], second=1).poll(range(60)).old)

    assert result["slurm.cpu_load"]["reasons"] == {"already stored": 40}
    assert db.rows(RUNS) == true_runs(PLAIN)
    assert db.rows("SELECT node, cpus, estimated FROM allocations WHERE job_id = 1 ORDER BY 1") == [
        ("n1", 8, False),
        ("n2", 4, False),
        ("n3", 1, False),
    ]
    counts = [("n1", 40), ("n2", 60), ("n3", 60)]
    assert db.rows("SELECT node, count(*) FROM node_samples GROUP BY 1 ORDER BY 1") == counts
    by_node = (
        "SELECT hostname, count(*) FROM slurm.state JOIN public.nodes USING (nodeid) GROUP BY 1 ORDER BY 1"
    )
    assert db.rows(by_node) == counts
    assert db.rows("SELECT * FROM gaps") == []


def test_a_node_in_two_partitions_has_the_jobs_of_both(db, old_db, switch, postgresql_url):
    job = Truth(1, 100, 105, 400, {"n1": 8})
    # The first database sees the node busy, and has none of its jobs.
    switch(
        Monster(Old(old_db), [job], nodes=["n1"]).poll(range(9), without_jobs=range(9)).old,
        "--cluster",
        "lab",
    )
    with new_database(postgresql_url) as second:
        switch(Monster(Old(second), [job], nodes=["n1"], second=1).poll(range(9)).old)
    assert db.rows("SELECT timestamp, jobs FROM slurm.node_jobs ORDER BY 1") == [
        (at(60 * minute), [1]) for minute in range(2, 7)
    ]


@pytest.mark.parametrize("accounting_first", [True, False])
def test_a_reused_id_gets_no_details_of_the_earlier_job(
    db, old_db, switch, command, tmp_path, accounting_first
):
    # No poll saw bob's job run, and accounting no longer has it.
    runs = [Truth(7, 10, 15, 20, {"n1": 3}, user="bob"), Truth(7, 600, 605, 800, {"n2": 5}, user="carol")]
    old = Monster(Old(old_db), runs).poll(range(15)).old
    (tmp_path / "sacct.txt").write_text(sacct(runs[1:]))
    if not accounting_first:
        switch(old)
    assert (
        command("import", tmp_path / "sacct.txt", "--timezone", "UTC", "--database-url", db.url).status == 0
    )
    if accounting_first:
        switch(old)
    assert db.rows("SELECT user_name, name, cpus FROM jobs") == [("carol", None, 5)]
    assert not any(db.column("SELECT command FROM job_commands"))


def test_frozen_hours_gain_each_run_once(db, old_db, switch, command, tmp_path):
    monster = Monster(Old(old_db), PLAIN).poll(range(60))
    (tmp_path / "sacct.txt").write_text(sacct(PLAIN[:2]))
    command("import", tmp_path / "sacct.txt", "--timezone", "UTC", "--database-url", db.url)
    db.rows("UPDATE monster_data.clusters SET pruned = %s, sealed_until = '-infinity'", at(86_400))

    result = switch(monster.old)
    assert "Retention has closed the hours before" in switch.err
    db.rows("DELETE FROM monster_data.old_tables")
    switch(monster.old)

    assert cpu_hours(db) == pytest.approx(true_cpu_hours(PLAIN))
    assert result["slurm.state"]["reasons"] == {"older than retention keeps": 60 * len(NODES)}
    assert db.value("SELECT observed_hours FROM coverage(%s, %s)", at(0), at(7200)) == 1


def test_the_commands_say_true_things_of_imported_time(db, old_db, switch, command):
    switch(Monster(Old(old_db), PLAIN).poll(range(60)).old)
    flags = ("--database-url", db.url, "--timezone", "UTC")
    when = f"{at(620):%Y-%m-%d %H:%M:%S}"

    nodes = command("nodes", "--at", when, *flags)
    assert nodes.status == 1
    assert "only MonSter observed" in nodes.err
    story = json.loads(command("node", "TAG2", "--at", when, "--format", "json", *flags).out)
    assert [(row["job_id"], row["cpus"]) for row in story["jobs"]] == [(1, 4), (2, 16)]
    assert [row["state"] for row in story["states"]] == ["ALLOCATED"]
    assert story["gaps"] == []
    report = json.loads(command("report", "--format", "json", *flags).out)
    assert report["observed_share"] == 0
    assert epoch(db.value("SELECT last_time FROM history_bounds")) == T0 + 3300
