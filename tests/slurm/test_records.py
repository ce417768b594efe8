"""Odd and bad records: each costs no more than itself."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monster.sources.slurm import replies
from monster.sources.slurm.client import Response
from monster.sources.slurm.replies import Splitter
from tests.replay import T0, job, node, partition, pending

INT4_MAX = 2**31 - 1


def test_a_bad_record_is_kept_aside_once(db, slurm, rig):
    good = [pending(job_id) for job_id in range(11, 16)]
    slurm.show(jobs=[*good, job(2, submit_time="yesterday"), None, 7, {}, job(3, job_state=[1])])
    for minute in range(3):
        rig.poll(T0 + 60 * minute)
    assert db.rows("SELECT ok, rejected FROM polls") == [(True, 5)] * 3
    assert db.column("SELECT job_id FROM jobs ORDER BY 1") == [11, 12, 13, 14, 15]
    kept = db.rows("SELECT * FROM rejected_records WHERE identity = '2'")
    assert [row.reason.partition(":")[0] for row in kept] == ["submit_time"]
    assert "yesterday" in kept[0].excerpt


def test_kept_records_are_capped(db, slurm, rig):
    good = [{"job_id": 10**6 + n, "submit_time": T0, "job_state": ["PENDING"]} for n in range(200)]
    for minute in range(12):
        slurm.show(jobs=good + [{"job_id": 1000 * minute + number} for number in range(1, 151)])
        rig.poll(T0 + 60 * minute)
    assert db.value("SELECT min(rejected) FROM polls") == 150
    assert db.value("SELECT count(*) FROM rejected_records") == 1000


def test_a_reply_of_which_nothing_can_be_read_is_a_failure(db, slurm, rig):
    slurm.show(jobs=[job(1)])
    rig.poll(T0)
    slurm["jobs"] = {"jobs": [{"identifier": 1}]}
    assert "of /jobs cannot be read" in rig.poll(T0 + 60).error
    assert db.value("SELECT state FROM jobs") == "RUNNING"


@pytest.mark.parametrize(
    ("spelt", "stored"),
    [
        (rb"a\u0000b", "a\ufffdb"),
        (b"caf\xe9!", "caf\ufffd!"),
        (b"cut-\xe6\xa8", "cut-\ufffd"),
        (rb"half-\ud83d!", "half-\ufffd!"),
        (rb"\ud83d\ude80", "🚀"),
        (rb"'); DROP TABLE jobs; --\\N\t", "'); DROP TABLE jobs; --\\N\t"),
    ],
)
def test_a_bad_character_costs_only_itself(db, slurm, rig, spelt, stored):
    slurm.show(jobs=[job(1, name="@@@", comment="@@@")], nodes=[node("n1", reason="@@@", features=["@@@"])])
    for endpoint in ("jobs", "nodes"):
        slurm[endpoint] = json.dumps(slurm[endpoint]).encode().replace(b"@@@", spelt)
    assert rig.poll(T0).error is None
    assert db.row("SELECT name, reason, features FROM (SELECT name FROM jobs) j, nodes") == (
        stored,
        stored,
        [stored],
    )


def test_sentinels_are_null(db, slurm, rig):
    unlimited = {"set": False, "infinite": True, "number": 0}
    odd = {
        "time_limit": unlimited,
        "priority": 4294967294,
        "eligible_time": 4294967294,
        "tasks_per_node": 65534,
    }
    slurm.show(jobs=[job(1) | odd | {"memory_per_cpu": 2**64 - 2, "deadline": 2**62}])
    rig.poll(T0)
    columns = "time_limit, priority, eligible_time, tasks_per_node, memory_per_cpu, deadline, array_job_id"
    assert set(db.row(f"SELECT {columns} FROM slurm.jobs")) == {None}
    assert db.value("SELECT clamped FROM polls") == 0


def test_what_can_be_large_is_kept_and_the_rest_is_clamped(db, slurm, rig):
    large = job(4_000_000_000, user_id=3_000_000_000, priority=4_294_967_293, time_limit=3_000_000_000)
    slurm.show(jobs=[large], nodes=[node("n1", real_memory=2**70, cpu_load=2**31, free_mem=None)])
    rig.poll(T0)
    rig.poll(T0 + 60)
    kept = db.row("SELECT job_id, user_id, priority, time_limit_minutes FROM jobs")
    assert kept == (4_000_000_000, 3_000_000_000, 4_294_967_293, INT4_MAX)
    assert db.value("SELECT memory_mib FROM nodes") == INT4_MAX
    assert set(db.row("SELECT job_id, user_id, priority FROM slurm.jobs")) == {INT4_MAX}
    assert db.column("SELECT clamped FROM polls") == [3, 3]
    slurm.show()
    rig.poll(T0 + 120)
    assert db.value("SELECT clamped FROM polls ORDER BY time DESC LIMIT 1") == 0


WILD = [
    None,
    "",
    "x",
    -5,
    2**31,
    2**63,
    2**80,
    1.5,
    True,
    [],
    ["x"],
    [[1]],
    {},
    {"number": "x"},
    "n[1-",
    "a=1e999",
]


@pytest.mark.parametrize("kind", ["jobs", "nodes", "partitions"])
def test_no_value_in_any_field_fails_a_poll(db, slurm, rig, kind):
    template = {"jobs": job(1), "nodes": node("n1", gres="gpu:2"), "partitions": partition("p", "n1")}[kind]
    records = []
    for key in template:
        for value in WILD:
            number = len(records) + 1
            records.append(
                template | ({"job_id": number} if kind == "jobs" else {"name": f"n{number}"}) | {key: value}
            )
    if kind == "jobs":
        records += [pending(10**6 + n) | {"array_task_string": value} for n, value in enumerate(WILD)]
    slurm.show(**{kind: records})
    for minute in range(2):
        snapshot = rig.poll(T0 + 60 * minute)
        assert snapshot.error is None
    assert db.value(f"SELECT count(*) FROM {kind}") > len(records) / 2 > len(snapshot.rejections) > 0


LOOKALIKES = st.recursive(
    st.sampled_from(['{"id"', '],"jobs":[{"id":', ",", "\\", 1]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "jobs"]), inner),
    max_leaves=6,
)


@given(st.lists(LOOKALIKES, max_size=12), st.integers(1, 60), st.sampled_from([None, 2]), st.booleans())
def test_splitting_never_depends_on_where_the_chunks_end(values, chunk, indent, meta_first):
    records = [{"id": number, "more": value} for number, value in enumerate(values)]
    parts = [("meta", {"slurm": {"cluster": "c"}}), ("jobs", records)]
    body = json.dumps(dict(parts if meta_first else reversed(parts)), indent=indent).encode()
    found = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replies, "_BATCH_BYTES", 16)
        chunks = (body[start : start + chunk] for start in range(0, len(body), chunk))
        envelope = Splitter("jobs", dict).split(Response("/jobs", 200, chunks), found.extend)
    assert (found, envelope.cluster) == (records, "c")


@pytest.mark.parametrize(
    ("used", "cards"),
    [("shard:0(0/8,0/0,0/0,0/0)", 1), ("gpu:t4:0(IDX:N/A),shard:t4:3(3/4,0/4)", 2), ("shard:0", None)],
)
def test_the_cards_that_can_lend_shards_are_counted(db, slurm, rig, used, cards):
    slurm.show(nodes=[node("n1", gres="gpu:t4:4,shard:8", gres_used=used)])
    rig.poll(T0)
    assert db.value("SELECT shard_gpus FROM node_configs") == cards
