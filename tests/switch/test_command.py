"""The command: its errors, its plan, the nodes' names, and how it gets on with a collector."""

import csv
import io
import json
import subprocess
import time

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from monster.collect.conversion.slurm import SlurmConverter
from monster.collect.hosts import Hosts
from monster.errors import SettingsError
from monster.parse.conversion.node_names import match_nodes
from monster.records import Alias
from monster.records.old_nodes import KnownNode, OldNode
from monster.store.bulk import Bulk
from monster.store.conversion.progress import is_importing
from tests import replay
from tests.harness import MONSTER, moment
from tests.switch.history import NODES, T0, Monster, Truth, address, tag
from tests.switch.old import Old
from tests.switch.test_slurm import ODD, PLAIN, RUNS, cpu_hours, true_cpu_hours, true_runs


def test_a_database_that_is_not_monsters_is_refused(db, old_db, command, tmp_path):
    def refusal(url):
        done = command("import", "--from-monster", url, "--data-dir", tmp_path / "new")
        assert done.status != 0
        assert not done.out
        assert not (tmp_path / "new").exists()
        return done.err

    assert "is not a database of MonSter or Omnia" in refusal(old_db.url)
    assert "of monster itself" in refusal(db.url)
    old_db.rows("CREATE SCHEMA pdu; CREATE TABLE pdu.pdu (timestamp timestamptz, nodeid int, value real)")
    assert "only PDUs or coolers, which are not converted: pdu.pdu" in refusal(old_db.url)
    old_db.rows(
        "CREATE SCHEMA slurm; CREATE TABLE slurm.state (timestamp timestamptz, nodeid int, value json)"
    )
    assert "its column value is json" in refusal(old_db.url)
    for url in ("postgresql://me:s3cret@127.0.0.1:1/old", "postgresql://me:s3@cret@127.0.0.1/old", "s3cret"):
        said = refusal(url)
        assert "old database" in said
        assert "cret" not in said
    said = command("import", "postgresql://me:s3cret@127.0.0.1:1/old").err
    assert "put --from-monster before it" in said
    assert "cret" not in said


def test_a_role_that_may_only_select_is_enough(db, old_db, switch, command):
    old = Monster(Old(old_db), PLAIN).poll(range(60)).old
    old.create_series("pdu.pdu", "timestamp timestamptz, nodeid int, value real")
    role = f"only_reads_{old_db.value('SELECT current_database()')}"
    old_db.rows(f"CREATE ROLE {role}; REVOKE ALL ON DATABASE {role.removeprefix('only_reads_')} FROM PUBLIC")
    old.url = make_conninfo(old.url, options=f"-c role={role}")
    refused = command("import", "--from-monster", old.url, "--database-url", db.url)
    assert refused.status == 1
    old_db.rows(refused.err.partition("must run: ")[2].replace("NAME", role))
    writes = "SELECT xmin::text FROM slurm.jobs UNION ALL SELECT oid::text FROM pg_class ORDER BY 1"
    before = old_db.rows(writes)

    result = switch(old)

    assert db.rows(RUNS) == true_runs(PLAIN)
    assert old_db.rows(writes) == before
    assert (result["pdu.pdu"]["why"], result["pdu.pdu"]["read"]) == ("not converted", None)
    assert "Converted Slurm's jobs and nodes up to" in switch.err


def test_a_dry_run_and_the_mapping_file_make_no_database(old_db, command, tmp_path):
    old = Monster(Old(old_db, "2023"), PLAIN + ODD).poll(range(60)).old
    flags = ("import", "--from-monster", old.url, "--data-dir", tmp_path / "new")

    plan = command(*flags, "--dry-run", "--format", "csv")
    rows = {row["table"]: row for row in csv.DictReader(io.StringIO(plan.out))}
    assert rows["slurm.state"]["action"] == "convert"
    assert rows["slurm.state"]["start_time"]
    assert "into the cluster lab" in plan.err
    # The batch hosts of its jobs show Slurm's names, except where a job waited, or its id was used again.
    assert "Slurm's names in lab: idrac-n2, idrac-n4." in plan.err

    path = tmp_path / "hosts.csv"
    assert command(*flags, "--write-hosts", path).status == 0
    mapping = Hosts(path, ()).current()
    assert not mapping.warnings
    assert mapping.hosts == {
        f"idrac-{node}" if node in ("n2", "n4") else node: Alias(address(node), address(node), tag(node))
        for node in NODES
    }
    path.write_text("mine")
    assert command(*flags, "--write-hosts", path).status == 2
    assert path.read_text() == "mine"
    assert not (tmp_path / "new").exists()


def test_a_guessed_name_gives_way_to_the_mapping(db, old_db, switch, command, tmp_path):
    monster = Monster(Old(old_db, "omnia"), PLAIN)
    old = monster.poll(range(30)).old
    switch(old)
    assert "Slurm's names in lab: 127.8.0.2, 127.8.0.4." in switch.err
    written = tmp_path / "written.csv"
    assert command("import", "--from-monster", old.url, "--write-hosts", written).status == 0
    assert Hosts(written, ()).current().hosts["n1"] == Alias(service_tag="TAG1")
    (tmp_path / "hosts.csv").write_text("hostname,bmc,service_tag\nn4,b4,tag4\nn2,b2,TAG2\n")
    # Job 2 runs on n2 across the two imports.
    switch(monster.poll(range(30, 60)).old, "--hosts", tmp_path / "hosts.csv")
    counts = db.rows("SELECT node, count(*) FROM node_samples GROUP BY 1 ORDER BY 1")
    assert counts == [(node, 60) for node in sorted(NODES)]
    assert db.column("SELECT node_list FROM jobs ORDER BY job_id") == ["n[1-3]", "n2", "n3", None, "n3"]
    assert cpu_hours(db) == pytest.approx(true_cpu_hours(PLAIN))


def test_rules_count_beside_the_rows_of_a_mapping(db, old_db, switch, slurm, rig, tmp_path):
    slurm.show(nodes=[replay.node("n1"), replay.node("n2")])
    assert rig.poll(replay.T0).error is None
    old = Monster(Old(old_db, "2023"), [], nodes=["n1", "n2"]).poll(range(2)).old
    (tmp_path / "hosts.csv").write_text("hostname,bmc,service_tag\nn1.example.org,b1,TAG1\n")
    (tmp_path / "monster.toml").write_text("[[host_rules]]\nmatch = '.*'\nbmc = 'idrac-\\g<0>'\n")
    switch(old, "--hosts", tmp_path / "hosts.csv", "--config", tmp_path / "monster.toml")
    assert db.column("SELECT DISTINCT node FROM node_samples ORDER BY 1") == ["n1", "n2"]


def test_a_node_that_came_and_went_keeps_its_jobs_when_its_address_is_reused(db, old_db, switch, tmp_path):
    runs = [Truth(1, 4000, 4005, 4500, {"n2": 2}), Truth(2, -10, -5, None, {"n3": 1})]
    old = Monster(Old(old_db), runs).poll([0, 70, 150]).old
    old_db.rows("DELETE FROM slurm.state WHERE nodeid = 3 AND timestamp <> %s", moment(T0 + 70 * 60))
    (tmp_path / "hosts.csv").write_text(f"hostname,bmc_address\nn9,{address('n2')}\n")
    switch(old, "--hosts", tmp_path / "hosts.csv")
    assert db.column("SELECT node FROM allocations WHERE job_id = 1") == ["n2"]


STORED = [
    KnownNode("n1", hostname="host1.example.org", bmc="idrac-1", service_tag="A", polled=True),
    KnownNode("n2", address="10.0.0.2", bmc_address="10.1.0.2", reported_tag="B", polled=True),
]


@pytest.mark.parametrize(
    ("node", "name"),
    [
        (OldNode(1, "N1.localdomain"), "n1"),
        (OldNode(1, "host1.example.org"), "n1"),
        (OldNode(1, "idrac-1"), "n1"),
        (OldNode(1, "rpc-0-2", "b"), "n2"),
        (OldNode(1, None, None, "10.1.0.2"), "n2"),
        (OldNode(1, os_ip_addr="10.0.0.2"), "n2"),
        (OldNode(1, "n1", "A", "10.1.0.2"), "n1"),
    ],
)
def test_a_node_is_found_by_any_of_its_names(node, name):
    matches = match_nodes([node], STORED, [], {})
    assert (matches.names, matches.unconfirmed) == ({1: name}, [])


def test_a_mapping_that_was_written_from_guesses_confirms_none():
    mapped = [KnownNode("idrac-9", service_tag="Z")]
    assert match_nodes([OldNode(1, "idrac-9", "Z")], STORED, mapped, {}).unconfirmed == ["idrac-9"]


def test_nodes_are_never_mixed_up_silently():
    with pytest.raises(SettingsError, match="may be n2 or n1"):
        match_nodes([OldNode(1, "n1", "B")], STORED, [], {})
    assert match_nodes([OldNode(1, "n1", "B")], STORED, [KnownNode("n1", service_tag="B")], {}).names == {
        1: "n1"
    }
    moved = match_nodes([OldNode(1, "n1", "B")], STORED, [], {"n1": "n1"})
    assert moved.names == {1: "n1"}
    assert "that n2 has now" in moved.doubts[0]
    twins = match_nodes([OldNode(1, "localhost", "X"), OldNode(2, "localhost", "Y")], STORED, [], {})
    assert twins.names == {1: "X", 2: "localhost"}
    assert "two machines" in twins.doubts[0]


@pytest.mark.parametrize("collector_first", [True, False])
def test_it_merges_with_polls_in_either_order(db, old_db, switch, slurm, rig, collector_first):
    origin = replay.T0 // 60 * 60 - 400 * 86_400
    runs = [
        Truth(1, 10, 15, 300, {"n1": 2}, "REQUEUED"),
        Truth(1, 301, 430, 1500, {"n1": 2}, restarts=1),
        Truth(2, 20, 25, 1400, {"n2": 4}),
    ]
    monster = Monster(Old(old_db), runs, nodes=["n1", "n2"], origin=origin)

    def collect(*times):
        for now in times:
            jobs = [
                replay.job(run.job_id, run.cpus, restart_cnt=run.restarts)
                | {"submit_time": origin + run.submit, "start_time": origin + run.start}
                for run in runs[1:]
                if now < run.end
            ]
            slurm.show(jobs=jobs)
            assert rig.poll(origin + now).error is None

    if not collector_first:
        switch(monster.poll(range(20)).old)
    # The collector misses how both runs end.
    collect(1230, 1290, 1350, 1950)
    result = switch(monster.poll(range(0 if collector_first else 20, 30)).old)
    collect(2010)

    assert result["slurm.cpu_load"]["reasons"] == {"monster polled that time itself": 3 * 2}
    assert db.rows("SELECT job_id, submit_time, end_time, state, source FROM jobs ORDER BY 1, 2") == [
        (1, moment(origin + 10), moment(origin + 241), "REQUEUED", "MonSter"),
        (1, moment(origin + 301), moment(origin + 1500), "COMPLETED", "polls"),
        (2, moment(origin + 20), moment(origin + 1400), "COMPLETED", "polls"),
    ]
    used = db.value("SELECT sum(cpu_hours) FROM usage_hours(%s, %s)", moment(origin), moment(origin + 3600))
    assert used * 3600 == pytest.approx(2 * (241 - 60) + 2 * (1500 - 430) + 4 * (1400 - 25))
    overlapping = """SELECT a.node FROM node_states a JOIN node_states b ON a.node = b.node
        AND a.start_time < b.start_time AND coalesce(a.end_time, 'infinity') > b.start_time"""
    assert db.rows(overlapping) == []
    assert db.rows("SELECT start_time, end_time FROM gaps") == [
        (moment(origin + 1800), moment(origin + 1950))
    ]
    assert db.rows("SELECT node, service_tag FROM nodes ORDER BY 1") == [("n1", "TAG1"), ("n2", "TAG2")]


def test_a_job_that_waits_only_in_the_old_database_is_ended(db, old_db, switch, slurm, rig):
    origin = int(time.time()) // 60 * 60 - 600
    runs = [Truth(1, 10, None, None), Truth(2, 200, None, None)]
    old = Monster(Old(old_db), runs, origin=origin).poll(range(9)).old
    # Slurm no longer has the first, and the second is not yet submitted.
    slurm.show(jobs=[])
    assert rig.poll(origin + 120).error is None
    switch(old)
    assert db.column("SELECT state FROM jobs ORDER BY job_id") == ["UNKNOWN", "PENDING"]


def test_a_killed_import_goes_on_and_a_second_one_waits(db, old_db, switch):
    old = Monster(Old(old_db), PLAIN).poll(range(60)).old
    line = [*MONSTER, "import", "--from-monster", old.url, "--database-url", db.url, "--format", "json"]

    def wait_until(query):
        deadline = time.monotonic() + 120
        while not db.value(query):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    # The second slice stops at this lock, with its rows written and not committed.
    db.rows("""CREATE FUNCTION public.stall() RETURNS trigger LANGUAGE plpgsql AS
               'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END';
               CREATE TRIGGER stall BEFORE UPDATE ON monster_data.old_tables
               FOR EACH ROW WHEN (NEW.read_until > OLD.read_until + interval '10 minutes')
               EXECUTE FUNCTION public.stall()""")
    with psycopg.connect(db.url, autocommit=True) as holder:
        holder.execute("SELECT pg_advisory_lock(7)")
        with subprocess.Popen(line, stderr=subprocess.DEVNULL) as first:
            wait_until("SELECT count(*) FROM pg_locks WHERE NOT granted AND objid = 7")
            second = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            assert "another import" in second.stderr.readline()
            first.kill()
        stored = db.value("SELECT count(*) FROM node_samples")
        assert is_importing(Bulk(holder), 1)
    out, err = second.communicate(timeout=120)

    assert second.returncode == 0, err
    assert 0 < stored < 60 * len(NODES)
    assert next(row for row in json.loads(out) if row["table"] == "slurm.state")["read"] == 240 - stored
    assert db.value("SELECT count(*) FROM node_samples") == 60 * len(NODES)
    assert db.rows(RUNS) == true_runs(PLAIN)
    assert cpu_hours(db) == pytest.approx(true_cpu_hours(PLAIN))
    assert not db.value("SELECT importing FROM monster_data.old_databases")


@pytest.mark.parametrize(("minutes", "limit"), [(900, 2000), (40, 40)])
def test_slices_skip_empty_years_and_stay_small(old_db, switch, monkeypatch, minutes, limit):
    old = Monster(Old(old_db), []).poll([-900_000, *range(-20_000, 0, 1000), *range(minutes)]).old
    monkeypatch.setattr(SlurmConverter, "slice_rows", limit)
    sizes = []
    monkeypatch.setattr(SlurmConverter, "size", lambda _, tally: sizes.append(tally.total()) or tally.total())
    assert switch(old, "--cluster", "lab")["slurm.state"]["stored"] == (21 + minutes) * len(NODES)
    assert len(sizes) < 60
    assert max(sizes) < 3 * limit


def test_a_burst_of_jobs_after_quiet_days_is_read_in_parts(old_db, switch, monkeypatch):
    old = Old(old_db).create_slurm()
    times = [T0 - 86_400 * day for day in range(9, 0, -1)] + [T0 + 60 * minute for minute in range(30)]
    rows = [(job_id, ["CANCELLED"], time, time) for job_id, time in enumerate(times, 1)]
    old.copy("slurm.jobs (job_id, job_state, submit_time, end_time)", rows)
    # As many as three jobs.
    monkeypatch.setattr(SlurmConverter, "slice_rows", 600)
    sizes, size = [], SlurmConverter.size
    monkeypatch.setattr(
        SlurmConverter, "size", lambda self, tally: sizes.append(tally.total()) or size(self, tally)
    )
    assert switch(old, "--cluster", "lab")["slurm.jobs"]["stored"] == len(rows)
    assert max(sizes) <= 9


def test_it_may_store_in_the_old_database_itself(old_db, command):
    old = Monster(Old(old_db), PLAIN).poll(range(60)).old
    before = old_db.rows("SELECT * FROM slurm.jobs")
    for _ in range(2):
        assert command("import", "--from-monster", old.url, "--database-url", old.url).status == 0
    assert old_db.rows(RUNS) == true_runs(PLAIN)
    assert old_db.rows("SELECT * FROM slurm.jobs") == before


@pytest.mark.parametrize(
    "old_db", [pytest.param("timescaledb", marks=pytest.mark.lab), "community"], indirect=True
)
def test_hypertables_are_read_also_when_compressed(db, old_db, switch):
    old = Monster(Old(old_db), PLAIN).poll(range(60)).old
    if old_db.value("SHOW timescaledb.license") == "timescale":
        for table in ("state", "node_jobs", "cpu_load"):
            old_db.rows(f"ALTER TABLE slurm.{table} SET (timescaledb.compress)")
            old_db.rows(f"SELECT compress_chunk(c) FROM show_chunks('slurm.{table}') c")
    assert {row["why"] for row in switch(old).values()} == {""}
    assert db.rows(RUNS) == true_runs(PLAIN)
    assert db.value("SELECT count(*) FROM node_samples") == 60 * len(NODES)
