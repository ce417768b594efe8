"""`monster node`, `job` and `jobs`, and how tables behave."""

import contextlib
import csv
import re
import sys

import pytest
from psycopg.conninfo import make_conninfo
from rich.cells import cell_len

from tests.cli.commanding import FORMATS, as_json, keyed
from tests.harness import Rig, moment, new_database
from tests.labs import on_both_servers
from tests.recordings import recorded
from tests.replay import T0, Replay, job, node, pending
from tests.scontrol import _records, _shares

RELEASE = "24.11.5"
EVERY_COMMAND = (
    "nodes",
    "nodes -R",
    "util",
    "partitions",
    "node fat1",
    "node gpu02",
    "job 8",
    "job 33",
    "jobs",
)


@pytest.fixture(scope="module")
def recording(postgresql_url):
    """The three recorded moments, stored."""
    with new_database(postgresql_url) as db, Replay() as slurm, contextlib.closing(Rig(db, slurm.url)) as rig:
        db.times = {each: rig.poll(slurm.play(RELEASE, each, 42)).time for each in "abc"}
        yield db


@pytest.fixture
def ask(command, recording):
    return lambda *arguments: command(*arguments, "--database-url", recording.url)


@pytest.fixture
def stored(command, db):
    return lambda *arguments: command(*arguments, "--database-url", db.url)


def scontrol(when):
    return list(
        _records(recorded(f"{RELEASE}/{when}/truth/scontrol_jobs.txt").decode(errors="replace"), "JobId")
    )


def id_of(name):
    return next(fields["JobId"] for _, fields in scontrol("a") if fields["JobName"] == name)


@pytest.mark.parametrize("name", ["gpu02", "cpu-9", "smt1"])
def test_who_ran_on_a_node_at_a_moment(ask, recording, name):
    for when, time in recording.times.items():
        expected = {
            int(fields["JobId"]): (
                fields["UserId"].partition("(")[0],
                ids,
                memory,
                [i for _, x in gpus for i in x],
            )
            for block, fields in scontrol(when)
            for on, ids, memory, gpus, _ in _shares(block)
            if on == name and fields["JobState"] == "RUNNING"
        }
        rows = as_json(ask, "node", name, "--at", time)["jobs"]
        assert {
            r["job_id"]: (r["user_name"], r["cpu_ids"], r["memory_mib"], r["gpu_indexes"]) for r in rows
        } == expected
        assert expected or when != "a"


def test_a_nodes_states_and_sparklines(ask):
    assert "Xid 79" in [state["reason"] for state in as_json(ask, "node", "gpu02")["states"]]
    assert re.search(r"Load +\| +[▁-█]+\| \d.*\nMemory +\| +[▁-█]+\| ", ask("node", "gpu02").out)
    assert as_json(ask, "node", "RACK7-U12", "--section", "node")[0]["node"] == "fat1"
    assert "did you mean gpu02" in ask("node", "gpu2").err


def test_a_service_tag_names_the_node_that_had_it_then(stored, slurm, rig, tmp_path):
    past, hosts = T0 - 10**8, tmp_path / "hosts.csv"
    slurm.show()
    for minute, tags in enumerate((("OLD", "B"), ("NEW", "OLD"))):
        hosts.write_text("hostname,bmc,service_tag\nn1,idrac1,{}\nn2,idrac2,{}\n".format(*tags))
        rig.restart(hosts=hosts)
        rig.poll(past + 60 * minute)
    named = [as_json(stored, "node", "old", "--at", past + later)["node"][0] for later in (-999, 59, 60)]
    assert [(row["node"], row["service_tag"]) for row in named] == [
        ("n1", "OLD"),
        ("n1", "OLD"),
        ("n2", "OLD"),
    ]
    assert re.search("several nodes.* n1 until .* n2 from", stored("node", "OLD").err)
    assert "service tag of n1 from" in stored("node", "NEW", "--at", past).err
    assert as_json(stored, "node", "idrac2")["node"][0]["node"] == "n2"


def test_every_form_of_job_id(ask):
    for _, fields in scontrol("a"):
        if "HetJobId" in fields:
            typed = f"{fields['HetJobId']}+{fields['HetJobOffset']}"
        elif fields.get("ArrayTaskId", "").isdigit():
            typed = f"{fields['ArrayJobId']}_{fields['ArrayTaskId']}"
        else:
            continue
        assert [run["job_id"] for run in as_json(ask, "job", typed, "--section", "runs")] == [
            int(fields["JobId"])
        ]
    assert [run["state"] for run in as_json(ask, "job", "33_50")["runs"]] == ["PENDING"]
    assert {run["job"] for run in as_json(ask, "job", "25")["runs"]} == {"25+0", "25+1"}
    assert [ask("job", typed).status for typed in ("33_51", "99999", "1.batch", "9" * 30)] == [1, 1, 2, 2]


def test_a_requeued_job_shows_every_run_and_why_it_waited(ask):
    story = as_json(ask, "job", id_of("requeued"))
    assert [(run["run"], run["state"]) for run in story["runs"]] == [(1, "REQUEUED"), (2, "RUNNING")]
    assert [(share["run"], share["node"]) for share in story["allocations"]] == [(1, "fat1"), (2, "smt1")]
    assert [wait["run"] for wait in story["waits"]] == [2]


def test_a_job_shows_its_neighbours_and_what_befell_its_nodes(ask):
    story = as_json(ask, "job", id_of("gpu-typed"))
    assert [row["name"] for row in story["neighbours"]] == ["gpu-multi"]
    assert {(row["node"], row["reason"], row["reason_user"]) for row in story["events"]} == {
        ("gpu02", "Xid 79", "root")
    }
    assert "power supply" in ask("job", id_of("exclusive-partition")).out


def test_elapsed_time_leaves_out_suspensions(ask):
    shown = keyed(as_json(ask, "jobs", "-t", "R,S"), "job_id")
    for _, fields in scontrol("c"):
        if fields["JobState"] in ("RUNNING", "SUSPENDED"):
            hours, minutes, seconds = map(int, fields["RunTime"].split(":"))
            # scontrol ran a moment after the poll.
            assert (
                0
                <= 3600 * hours + 60 * minutes + seconds - shown[int(fields["JobId"])]["elapsed_seconds"]
                <= 3
            )


def test_the_filters_of_jobs(ask, recording):
    def ids(*filters):
        return {row["job_id"] for row in as_json(ask, "jobs", *filters)}

    def expected(test):
        found = {int(fields["JobId"]) for _, fields in scontrol("a") if test(fields)}
        assert found
        return found

    then = ("--at", recording.times["a"])
    assert ids("-t", "running", "-u", "alice,bob", *then) == expected(
        lambda f: f["JobState"] == "RUNNING" and f["UserId"].startswith(("alice", "bob"))
    )
    assert ids("-t", "PD", "-A", "bio", *then) == expected(
        lambda f: (f["JobState"], f["Account"]) == ("PENDING", "bio")
    )
    assert (
        ids("-p", "GPU", "-t", "R", *then)
        == ids("-w", "gpu0[1-2]", *then)
        == expected(lambda f: (f["Partition"], f["JobState"]) == ("GPU", "RUNNING"))
    )
    assert ids("-t", "F,TO") == expected(lambda f: f["JobState"] in ("FAILED", "TIMEOUT"))
    assert as_json(ask, "jobs", "--limit", 3) == as_json(ask, "jobs")[-3:]
    assert ids("--to", "2020") == set()
    assert "did you mean alice" in ask("jobs", "-u", "alcie").err
    for wrong in (
        "-t FAILD",
        "-p gpu",
        "-w gpu[",
        "-w \udcff",
        "--limit 0",
        "--at 1h --to 2h",
        "--from 1h --to 2h",
    ):
        assert ask("jobs", *wrong.split())[:2] == (2, "")


@on_both_servers
def test_efficiency_steps_and_a_share_without_a_node(stored, db, slurm, rig):
    slurm.show(jobs=[job(1, job_state=["COMPLETED"], end_time=T0 + 50, time_limit=10)])
    rig.poll(T0 + 60)
    assert as_json(stored, "jobs")[0]["cpu_efficiency"] is None
    db.rows("UPDATE monster_data.jobs SET cpu_seconds = 150, used_memory_mib = 250, max_rss_mib = 200")
    db.rows("UPDATE monster_data.allocations_closed SET node_id = 0")
    db.rows(
        "INSERT INTO monster_data.steps (cluster_id, job_id, submit_time, step, state, max_rss_mib) "
        "SELECT cluster_id, 1, %s, 'batch', 'COMPLETED', 200 FROM monster_data.clusters",
        moment(T0 - 100),
    )
    assert as_json(stored, "job", 1)["allocations"][0]["node"] is None
    assert re.search(
        r"CPU 75%, memory 25%, time limit 17%.*\nbatch +COMPLETED .*200MiB", stored("job", 1).out, re.S
    )
    assert re.search("75% +25%", stored("jobs").out)
    assert len(as_json(stored, "nodes")) == 2


def test_gaps_are_part_of_a_story(stored, slurm, rig):
    past = T0 - 10**8
    slurm.show(nodes=[node("n1", free_mem=6000)])
    for later in (0, 60, 3600, 3660):
        rig.poll(past + later)
    story = as_json(stored, "node", "n1", "--from", past, "--to", past + 3700)
    assert [gap["seconds"] for gap in story["gaps"]] == [3480]
    assert [bool(each["peak_memory_used_mib"] is not None) for each in story["samples"]] == [
        True,
        *[False] * 29,
        True,
    ]
    assert "in a gap" in stored("node", "n1", "--at", past + 600).err
    assert "in a gap" not in stored("node", "n1", "--at", past + 119).err
    assert "58m00s" in stored("jobs", "--from", past, "--to", past + 3700).err


def test_the_read_only_role_can_run_every_command(ask, command, recording):
    assert ask("db", "reader", "commands_reader").status == 0
    url = make_conninfo(recording.url, user="commands_reader")
    for arguments in EVERY_COMMAND:
        done = command(*arguments.split(), "--database-url", url, "--format", "csv")
        assert done[:2] == (0, ask(*arguments.split(), "--format", "csv").out)
        assert command(*arguments.split(), "--database-url", url).status == 0


@pytest.mark.parametrize("arguments", EVERY_COMMAND)
def test_tables_fit_a_terminal_and_are_plain_in_a_pipe(ask, monkeypatch, arguments):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert not set("\x1b…") & set(ask(*arguments.split()).out)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    coloured = ask(*arguments.split()).out
    monkeypatch.setenv("NO_COLOR", "1")
    plain = ask(*arguments.split()).out
    assert "\x1b" in coloured
    assert "\x1b" not in plain
    assert max(map(cell_len, plain.splitlines())) <= 80


def test_what_users_typed_stays_text(stored, slurm, rig):
    typed = "=1+1 [red]\x1b[2J\x9b\n"
    slurm.show(nodes=[node("n1", state=["DOWN"], reason=typed)], jobs=[job(1, name=typed)])
    rig.poll(T0)
    for arguments in ("nodes -R", "node n1", "job 1", "jobs"):
        table, commas, objects = (stored(*arguments.split(), "--format", each).out for each in FORMATS)
        assert r"=1+1 [red]\x1b[2J\x9b" in table
        assert any(cell.startswith("'=1+1") for row in csv.reader(commas.splitlines()) for cell in row)
        assert not set("\x1b\x9b") & set(table + commas + objects)
    assert as_json(stored, "jobs")[0]["name"].startswith(typed[:-1])


def test_the_two_hours_that_autumn_repeats_are_told_apart(stored, slurm, rig):
    # 02:30 in Paris, in summer time and then in winter time.
    first, second = 1_792_888_200, 1_792_891_800
    for job_id, time in enumerate((first, second), 1):
        slurm.show(jobs=[job(job_id, submit_time=time - 60, start_time=time - 60)])
        rig.poll(time)

    def running(*when):
        return [row["job_id"] for row in as_json(stored, "jobs", "-t", "R", *when, zone="Europe/Paris")]

    assert running("--at", "2026-10-25 02:30 CET") == [2]
    assert running("--at", "2026-10-25 02:29:30 CEST") == [1]
    assert running("--from", "2026-10-25 02:45 CEST", "--to", "2026-10-25 02:30 CET") == [2]


def test_a_change_of_the_servers_clocks_is_no_gap(command, db, slurm, rig):
    # In Paris, 01:59 and then 03:00:20.
    slurm.show()
    for time in (1_774_745_940, 1_774_746_020):
        rig.poll(time)
    url = make_conninfo(db.url, options="-c timezone=Europe/Paris")
    assert len(as_json(command, "nodes", "--at", "@1774746010", "--database-url", url)) == 2


def test_a_job_says_why_it_is_held_and_when_that_was_read(stored, db, slurm, rig):
    description = "launch failed requeued held"
    slurm.show(jobs=[pending(1)])
    rig.poll(T0)
    db.rows("UPDATE monster_data.jobs SET state_description = %s", description)
    table = stored("job", 1, "--timezone", "UTC").out
    assert re.search(f"Description +{description}\n.*Details read +2027-01-15 08:00:00 UTC", table, re.S)
    for (row,) in (as_json(stored, "jobs"), as_json(stored, "job", 1)["runs"]):
        assert (row["state_description"], row["details_time"]) == (description, "2027-01-15T08:00:00+00:00")


def test_a_job_says_who_cancelled_it(stored, db, slurm, rig):
    slurm.show(jobs=[job(1, job_state=["CANCELLED"], end_time=T0 - 10)])
    rig.poll(T0)
    db.rows("UPDATE monster_data.jobs SET cancelled_by = 0")
    assert re.search("Cancelled by +uid 0\n", stored("job", 1).out)
    db.rows("UPDATE monster_data.jobs SET cancelled_by_name = 'root'")
    assert re.search("Cancelled by +root\n", stored("job", 1).out)
    (row,) = csv.DictReader(stored("jobs", "--format", "csv").out.splitlines())
    assert (row["cancelled_by"], row["cancelled_by_name"]) == ("0", "root")


def test_a_guessed_start_gives_no_wait(stored, db, slurm, rig):
    slurm.show(jobs=[job(1), job(2)])
    rig.poll(T0)
    db.rows("UPDATE monster_data.jobs SET start_estimated = true WHERE job_id = 1")
    assert [row["wait_seconds"] for row in as_json(stored, "jobs")] == [None, 50]
