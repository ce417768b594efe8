"""`monster tasks`."""

import io
import json
import sys

import pytest

from monster.answers.tasks.listing import TaskListing, TaskSelection
from monster.answers.tasks.plot import draw
from tests.accounting.samples import good, samples
from tests.replay import T0, job, node

ARRAY = """JobID|ExitCode|State|MaxRSS|Elapsed
7_[1-9:2,10%2]|0:0|PENDING||00:00:00
7_1|1:0|FAILED||1-01:30:00
7_1.batch|1:0|FAILED|2048K|1-01:30:00
7_1.extern|0:0|COMPLETED|0|1-01:30:00
7_1.0|0:9|CANCELLED|1.50T|01:00:00
7_3|0:0|REQUEUED||00:10:00
7_3|0:0|COMPLETED||00:30:00
7_3.batch|0:0|COMPLETED|1G|00:30:00
8+0|0:0|RUNNING||00:00:09
8+1|0:0|RUNNING||00:00:09
"""


@pytest.fixture
def tasks(command):
    def rows(*arguments):
        done = command("tasks", "--format", "json", *arguments)
        assert done.status == 0, done.err
        return json.loads(done.out)

    return rows


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "sacct.txt").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return save


def ids(rows):
    return [(row["job"], row["task"]) for row in rows]


def test_one_row_for_each_task(tasks, saved, tmp_path):
    rows = tasks("--file", saved(ARRAY))
    assert ids(rows) == [(7, task) for task in (1, 3, 5, 7, 9, 10)] + [(8, None)] * 2
    failed = [7, 1, "FAILED", "1:0", "FAILED", "1:0", "COMPLETED", "0:0", 1.5 * 2**20, "1-01:30:00", 25.5]
    assert list(rows[0].values())[:11] == failed
    assert (rows[1]["state"], rows[1]["megabytes"], rows[1]["hours"]) == ("COMPLETED", 1024, 0.5)
    assert {name for name, value in rows[2].items() if value is not None} == {"job", "task", "state"}
    assert not (tmp_path / "share").exists()


def test_choosing_tasks(tasks, saved, monkeypatch):
    assert ids(tasks("7_[3-6]", "7_10,8+1", "--file", saved(ARRAY))) == [(7, 3), (7, 5), (7, 10), (8, None)]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(ARRAY.encode())))
    assert [row["component"] for row in tasks("8", "--file", "-")] == [0, 1]


def test_summary(tasks, saved):
    assert [
        (row["state"], row["count"], row["tasks"]) for row in tasks("--file", saved(ARRAY), "--summary")
    ] == [
        ("PENDING", 4, "7_[5,7,9-10]"),
        ("RUNNING", 2, "8+0 8+1"),
        ("FAILED", 1, "7_1"),
        ("COMPLETED", 1, "7_3"),
    ]


def test_plot(tasks, saved, tmp_path):
    tasks("--file", saved(ARRAY), "--plot", tmp_path / "tasks.png")
    assert (tmp_path / "tasks.png").read_bytes().startswith(b"\x89PNG")
    (axes,) = draw(TaskListing(good(ARRAY, need_identity=False), TaskSelection([]))).axes
    points = {each.get_label(): each.get_offsets().tolist() for each in axes.collections}
    assert points == {"FAILED (1)": [[1.5 * 2**20, 25.5]], "COMPLETED (1)": [[1024, 0.5]]}


@pytest.mark.parametrize(
    ("content", "arguments", "status", "message"),
    [
        (ARRAY, ["9"], 1, "no job 9 is in the file"),
        (ARRAY, ["seven"], 2, "not a job id"),
        (ARRAY, ["--plot", "tasks.txt"], 2, ".png"),
        (ARRAY, ["8", "--plot", "tasks.png"], 1, "no task has both"),
        (ARRAY + "9|0:0|LOST||00:00:00\n", [], 1, "line 12: State 'LOST'"),
        ("JobID|State\n1_[0-4000000000]|PENDING", [], 1, "name fewer jobs"),
        ("JobID|State\n1_[1,3,5...]|PENDING", [], 0, "job 1 has more tasks"),
        ("JobID|State|Cluster\n1|PENDING|a\n1|FAILED|b", [], 2, "clusters: a, b"),
    ],
)
def test_messages(command, saved, content, arguments, status, message):
    done = command("tasks", "--file", saved(content), *arguments)
    assert (done.status, message in done.err) == (status, True), done.err


def test_the_database_gives_what_the_file_does(command, tasks, saved, db):
    path = saved(samples()["24.11/epoch.txt"])
    assert command("import", path, "--database-url", db.url).status == 0
    from_file = tasks("--file", path)
    assert len(from_file) > 40
    assert tasks(*{row["job"] for row in from_file}, "--database-url", db.url) == from_file


def test_without_ids_it_takes_the_users_unfinished_jobs(tasks, db, slurm, rig, monkeypatch):
    mine = job(1, submit_time=T0 - 700, start_time=T0 - 600, user_name="ann")
    slurm.show(nodes=[node("n1")], jobs=[mine, job(2, user_name="bob")])
    rig.poll(T0)
    monkeypatch.setenv("LOGNAME", "ann")
    (row,) = tasks("--database-url", db.url)
    assert (row["job"], row["state"], row["elapsed"]) == (1, "RUNNING", "00:10:00")
    assert ids(tasks("--database-url", db.url, "--user", "bob")) == [(2, None)]
    assert tasks("--database-url", db.url, "--user", "eve") == []


def test_what_tdhock_slurm_expects_of_its_own_files(tasks, saved, public):
    def of(name):
        return tasks("--file", public / "tdhock-slurm" / name)

    assert [row["task"] for row in of("sacct-multistep.txt")] == list(range(1, 1000))
    assert ids(of("sacct-multitype.csv.gz")) == [
        (13937810, 25),
        *((14022192, task) for task in (1, 2, 3)),
        (14022204, 4),
    ]
    states = {row["state"] for row in of("slurm-dcast-agg.txt.gz")}
    assert states == {"FAILED", "OUT_OF_MEMORY", "PENDING", "RUNNING"}
    once = ids(of("sacct-2019-11-21.csv.gz"))
    assert len(once) == len(set(once)) > 80
    assert tasks("--file", saved(ARRAY.splitlines()[0])) == []
