"""Jobs' comments, WCKeys, dependencies, required nodes and nice values, and the limits of partitions."""

import contextlib
import json

from monster.store.clusters import drop_cluster
from tests.accounting.samples import good
from tests.harness import Rig
from tests.policy.recorded import Site, text
from tests.replay import T0, job, pending

# As record.sh submitted them.
ENDED = {
    "graded": ("tides", 'NSF-2231|part "b"'),
    "default-key": ("optics", None),
    "own-key": ("optics", None),
    "no-key": (None, None),
}
LABELS = "SELECT name, wckey, comment FROM jobs JOIN job_commands USING (cluster, job_id, submit_time)"
LIMITS = """min_nodes, priority_job_factor, max_nodes, max_cpus_per_node, max_memory_per_cpu_mib,
    max_memory_per_node_mib, allowed_accounts, denied_accounts, allowed_qos, denied_qos, grace_seconds"""


def test_every_source_and_version_gives_what_was_submitted(db, slurm):
    for release, version in [("22.05", 37), ("22.05", 38), ("24.11", 40), ("26.05", 45)]:
        site = Site(slurm, release, version)
        with contextlib.closing(Rig(db, slurm.url)) as rig:
            rig.poll(T0)
            polled = {name: tuple(rest) for name, *rest in db.rows(LABELS)}
            assert polled.items() >= (ENDED | {"waits": ("optics", "two\nlines")}).items()
            a, b = site.job("first")["job_id"], site.job("second")["job_id"]
            asked = "SELECT name, dependency, required_nodes, nice FROM jobs"
            assert set(db.rows(asked)) >= {
                ("graded", None, "fat1", 7),
                ("negative", None, None, -2),
                ("waits", f"afterok:{a},afterok:{b}", "cpu-[8-9]", 0),
                ("either", f"afterok:{a}?afterany:{b}", None, 0),
            }
            assert db.rows("SELECT node, weight FROM nodes WHERE weight <> 1") == [("fat1", 30)]
            limits = {name: rest for name, *rest in db.rows(f"SELECT partition, {LIMITS} FROM partitions")}
            assert limits["strict"][0] == (2 if version > 38 else None)
            assert limits["strict"][1:] == [7, 3, 6, 900, None, ["chem"], [], [], ["high"], 9]
            assert limits["other"][1:] == [1, None, None, None, 8000, [], ["bio"], ["high", "normal"], [], 0]
            modes = dict(db.rows("SELECT partition, preempt_mode FROM partitions"))
            assert (modes["strict"], modes["batch"]) == ("CANCEL" if version >= 45 else None, None)
            drop_cluster(rig.writer.session, "lab")
        for content in (json.dumps(site.replies["slurmdb_jobs"]), text(release, "sacct")):
            accounted = {row.run.name: (row.run.wckey, row.run.comment) for row in good(content)}
            assert accounted.items() >= ENDED.items()


def test_a_dependency_keeps_the_parts_that_are_met_until_it_is_replaced(db, slurm, rig):
    both = "afterok:58,afterany:59_*"
    sightings = [
        (pending(1, dependency="afterok:7(unfulfilled)"), "afterok:7"),
        (pending(1, dependency="afterok:58(unfulfilled),afterany:59_*(unfulfilled)"), both),
        (pending(1, dependency="afterok:58(failed)"), both),
        (job(1, dependency=""), both),
        (job(1, dependency="", job_state=["COMPLETED"], end_time=T0 + 200), both),
    ]
    for minute, (seen, stored) in enumerate(sightings):
        slurm.show(jobs=[seen])
        rig.restart()
        rig.poll(T0 + 60 * minute)
        assert db.value("SELECT dependency FROM jobs") == stored


def test_a_comment_follows_scontrol_and_then_sacctmgr_and_is_never_cut(db, slurm, rig, command, tmp_path):
    def imported(columns, cells):
        file = tmp_path / "sacct.txt"
        head = f"JobID|Cluster|JobName|State|Submit|Start|End|{columns}"
        file.write_text(f"{head}\n1|lab|one|COMPLETED|{began - 100}|{began - 50}|{began + 200}|{cells}\n")
        assert command("import", file, "--database-url", db.url).status == 0
        return db.row(LABELS)[1:]

    began = 1_700_000_000
    times = {"name": "one", "submit_time": began - 100, "start_time": began - 50, "end_time": began + 200}
    for minute, comment in enumerate(["first", "", "second", "the last grant's code"]):
        state = ["COMPLETED" if "last" in comment else "RUNNING"]
        slurm.show(jobs=[job(1, comment=comment, wckey="*own", job_state=state, **times)])
        rig.poll(began + 100 * minute)
        assert db.row(LABELS)[1:] == ("own", comment or None)
    assert imported("WCKey|Comment", "*|") == ("own", "the last grant's code")
    assert imported("WCKey|Comment", "*o+|the last gran+") == ("own", "the last grant's code")
    assert imported("WCKey|Comment", "other|corrected") == ("other", "corrected")
    assert imported("User", "alice") == ("other", "corrected")


def test_a_comment_is_in_no_view_but_job_commands_and_in_no_log(db, slurm, rig, command):
    slurm.show(
        jobs=[job(1, comment="secret"), job(2, comment=["secret"]), job(3, comment="secret", job_state=7)]
    )
    done = command("collect", "--once", "--slurm-url", slurm.url, "--database-url", db.url)
    assert (done.status, "secret" in done.out + done.err) == (0, False)
    schemas = ["monster", "slurm", "public"]
    views = db.column(
        "SELECT schemaname || '.' || viewname FROM pg_views WHERE schemaname = ANY(%s)", schemas
    )
    telling = " UNION ".join(f"SELECT '{view}' FROM {view} v WHERE v::text LIKE '%secret%'" for view in views)
    # An excerpt is only for those who may read job_commands.
    assert sorted(db.column(telling)) == ["monster.job_commands", "monster.rejected_records"]
    assert db.rows("SELECT * FROM rejected_records WHERE reason || identity LIKE '%secret%'") == []
