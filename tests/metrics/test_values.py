"""`monster metrics` against what Slurm's own commands said."""

import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.metrics import scraping
from tests.metrics.scraping import NODE_GROUPS, VPENSO, Metrics, kept
from tests.replay import Replay, job, node, partition, pending
from tests.test_recordings import EVERY_VERSION, truth


def test_all_62_names_have_their_own_labels_and_need_no_database(whole_slurm, printed, tmp_path):
    metrics = printed()
    assert len(VPENSO) == 62
    assert {name: set(metrics[name][0].labels) for name in VPENSO} == VPENSO
    # Dashboards add up whatever starts so.
    assert {name for name in metrics if name.startswith("slurm_nodes_")} <= VPENSO.keys()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("release", "version"), EVERY_VERSION)
def test_recordings_agree_with_sinfo_and_squeue(slurm, printed, release, version):
    for moment in "abc":
        slurm.play(release, moment, version)
        metrics = printed()
        rows = [line.split("|") for line in truth(release, moment, "squeue_all").splitlines()[1:]]
        scraping.assert_queue_agrees(metrics, [(row[1], row[2], row[5]) for row in rows])
        assert sum(metrics.by("slurm_user_cpus_running", "user").values()) == sum(
            int(row[3]) for row in rows if row[1] == "RUNNING"
        )
        users = {"alice", "bob", "carol", "dave"} if version >= 37 else {"1000", "1001", "1002", "1003"}
        assert metrics.by("slurm_user_jobs_pending", "user").keys() == users
        if version >= 37:
            scraping.assert_nodes_agree(metrics, truth(release, moment, "sinfo_nodes"))
            held = re.findall(
                r"NodeName=(\S+).*?AllocMem=(\d+)", truth(release, moment, "scontrol_nodes"), re.S
            )
            assert metrics.by("slurm_node_mem_alloc", "node") == {name: int(mib) for name, mib in held}


def test_rarer_node_states_agree_with_sinfo(slurm, printed):
    slurm.show()
    slurm["nodes"] = kept("states/nodes-42.json")
    scraping.assert_nodes_agree(printed(), kept("states/sinfo.txt").decode())


FLAGS = ["DRAIN", "FAIL", "COMPLETING", "MAINTENANCE", "RESERVED", "INVALID_REG", "PLANNED", "BLOCKED"]
FLAGS += ["REBOOT_ISSUED", "REBOOT_REQUESTED", "POWERED_DOWN", "NOT_RESPONDING", "NOT_YET_INVENTED"]
BASES = ["IDLE", "MIXED", "ALLOCATED", "DOWN", "ERROR", "UNKNOWN", "FUTURE"]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(BASES), st.sets(st.sampled_from(FLAGS), max_size=3)), min_size=20))
def test_every_node_and_cpu_counts_once(slurm, printed, states):
    used = {"MIXED": 3, "ALLOCATED": 8}
    slurm.show(
        nodes=[
            node(f"n{number}", state=[base, *flags], alloc_cpus=used.get(base, 0))
            for number, (base, flags) in enumerate(states)
        ]
    )
    metrics = printed()
    assert sum(metrics.one(f"slurm_nodes_{group}") for group in NODE_GROUPS) == len(states)
    assert sum(metrics.one(f"slurm_cpus_{name}") for name in ("alloc", "idle", "other")) == 8 * len(states)
    assert sum(metrics.by("slurm_capacity_cpus", "class").values()) == 8 * len(states)


def test_gpus_by_model_and_unallocatable_capacity(slurm, printed):
    two_models = {"gres": "gpu:a100:2,gpu:v100:2", "gres_used": "gpu:a100:1(IDX:0),gpu:v100:0(IDX:N/A)"}
    slurm.show(
        nodes=[
            node("full", state=["MIXED"], alloc_cpus=2, alloc_memory=16_000, **two_models),
            node("free", gres="gpu:4", gres_used="gpu:0"),
            node("drained", state=["IDLE", "DRAIN"], gres="gpu:a100:2", gres_used="gpu:a100:0"),
        ]
    )
    metrics = printed()
    summary = [metrics.one(f"slurm_gpus_{name}") for name in ("alloc", "idle", "total", "utilization")]
    assert summary == [1, 7, 10, 0.1]
    assert {
        key: gpus for key, gpus in metrics.by("slurm_capacity_gpus", "model", "class").items() if gpus
    } == {
        ("a100", "allocated"): 1,
        ("a100", "unallocatable"): 1,
        ("a100", "down"): 2,
        ("v100", "unallocatable"): 2,
        ("", "idle"): 4,
    }
    assert metrics.one("slurm_unallocatable_cpus", cause="memory") == 6
    assert metrics.one("slurm_partition_unallocatable_gpus", model="v100", cause="memory") == 2
    assert metrics.one("slurm_capacity_memory_bytes", **{"class": "down"}) == 16_000 * 2**20


def test_shared_nodes_arrays_flags_and_zeros(slurm, printed):
    slurm.show(
        nodes=[node("n1", state=["MIXED"], alloc_cpus=4, partitions=["a", "b"])],
        partitions=[partition("a", "n1"), partition("b", "n1"), partition("empty", "")],
        jobs=[
            job(1, user_name="ann"),
            job(2, user_name="ann", job_state=["RUNNING", "CONFIGURING"]),
            job(3, user_name="ann", job_state=["CANCELLED", "COMPLETING"]),
            pending(4, user_name="ben", partition="a,b"),
            pending(5, user_name="ben", partition="b", array_job_id=5, array_task_string="9201-10000%500"),
        ],
    )
    metrics = printed()
    assert metrics.one("slurm_cpus_alloc") == 4
    assert metrics.by("slurm_partition_cpus_allocated", "partition") == {"a": 4, "b": 4, "empty": 0}
    assert metrics.by("slurm_partition_jobs_pending", "partition") == {"a": 1, "b": 801, "empty": 0}
    states = ("pending", "running", "configuring", "completing", "cancelled")
    assert [metrics.one(f"slurm_queue_{state}") for state in states] == [801, 1, 1, 1, 0]
    assert metrics.by("slurm_user_jobs_pending", "user") == {"ann": 0, "ben": 801}
    assert metrics.by("slurm_user_cpus_running", "user") == {"ann": 2, "ben": 0}
    assert metrics.one("slurm_gpus_utilization") == 0


def test_a_name_stays_text(slurm, command):
    name = 'a"} 1\nslurm_nodes_down 99\\ é\x1b[2J'
    slurm.show(jobs=[job(1, account=name), job(2, account=name.replace("\x1b", "\x07"))])
    done = command("metrics", "--slurm-url", slurm.url)
    assert "\x1b" not in done.out
    metrics = Metrics(done.out)
    assert metrics.by("slurm_account_jobs_running", "account") == {
        name.replace("\x1b", escape).replace("\n", r"\n"): 1 for escape in (r"\x1b", r"\x07")
    }
    assert metrics.one("slurm_nodes_down") == 0


@pytest.mark.parametrize("version", [40, 42])
def test_the_scheduler_agrees_with_sdiag(slurm, printed, version):
    slurm.play("24.11.5", "a", version)
    slurm["diag"] = kept(f"diag/diag-{version}.json")
    metrics = printed()
    assert {
        name: metrics.one(f"slurm_scheduler_{name}") for name in scraping.SDIAG
    } == scraping.sdiag_figures(kept("diag/sdiag.txt").decode())


@pytest.mark.parametrize(("release", "version"), [("22.05.8", 36), ("22.05.8", 38), ("26.05.5", 45)])
def test_other_releases_give_every_scheduler_series(slurm, printed, release, version):
    slurm.play(release, "c", version)
    slurm["diag"] = kept(f"releases/diag-{version}.json")
    if version == 45:
        slurm["shares"] = kept("releases/shares-45.json")
    metrics = printed()
    assert VPENSO.keys() - metrics.keys() == (set() if version == 45 else {"slurm_account_fairshare"})
    given = json.loads(slurm["diag"])["statistics"]
    assert metrics.one("slurm_scheduler_backfill_mean_cycle") == given["bf_cycle_mean"] > 0


@pytest.mark.parametrize("version", [40, 42])
@pytest.mark.parametrize("algorithm", ["fair_tree", "classic"])
def test_shares_agree_with_sshare(slurm, printed, algorithm, version):
    slurm.play("24.11.5", "a", version)
    slurm["shares"] = kept(f"{algorithm}/shares-{version}.json")
    scraping.assert_shares_agree(printed(), kept(f"{algorithm}/sshare.txt").decode())


@pytest.mark.parametrize("reply", [(404, b"no"), (500, b"{}"), b'{"shares": {"sha', b"<html>", b"[]"])
@pytest.mark.parametrize(
    ("endpoint", "prefix"), [("diag", "slurm_scheduler_"), ("shares", "slurm_account_f")]
)
def test_only_the_series_of_a_lacking_endpoint_are_missing(whole_slurm, printed, endpoint, prefix, reply):
    whole_slurm[endpoint] = reply
    metrics = printed()
    assert VPENSO.keys() - metrics.keys() == {name for name in VPENSO if name.startswith(prefix)}
    assert metrics.one("monster_up") == 1


def test_a_failure_is_never_an_empty_cluster(whole_slurm, command):
    whole_slurm["jobs"] = (500, b"{}")
    done = command("metrics", "--slurm-url", whole_slurm.url)
    metrics = Metrics(done.out)
    assert (done.status, metrics.one("monster_up"), metrics.one("slurm_cpus_total") > 0) == (1, 0, True)
    assert not [name for name in metrics if re.search("queue_(?!size)|_jobs_(?!since)|cpus_running", name)]
    whole_slurm["nodes"] = (401, b"Authentication failure")
    done = command("metrics", "--slurm-url", whole_slurm.url)
    assert (done.status, "token" in done.err, Metrics(done.out).of_slurm()) == (1, True, set())


def test_several_clusters_are_told_apart(whole_slurm, command, tmp_path):
    with Replay() as small, Replay() as broken:
        small.show()
        urls = {"big": whole_slurm.url, "small": small.url, "broken": broken.url}
        config = tmp_path / "all.toml"
        config.write_text(
            "".join(f'[[clusters]]\nname = "{n}"\nslurm.url = "{u}"\n' for n, u in urls.items())
        )
        done = command("metrics", "--config", config)
        alone = Metrics(command("metrics", "--config", config, "--cluster", "small").out)
    metrics = Metrics(done.out)
    assert (done.status, "monster: broken: " in done.err) == (1, True)
    assert metrics.by("monster_up", "cluster") == {"big": 1, "small": 1, "broken": 0}
    assert metrics.by("slurm_cpus_total", "cluster") == {"big": 168, "small": 16}
    assert done.out.count("# TYPE slurm_cpus_total ") == 1
    assert alone.by("slurm_cpus_total", "cluster") == {"small": 16}


def test_the_demo_needs_no_cluster(command):
    assert Metrics(command("metrics", "--demo").out).one("slurm_queue_running") > 0


def test_oversubscription_has_a_series_only_with_the_jobs(slurm, printed, command):
    full = node("n1", state=["ALLOCATED"], alloc_cpus=8, alloc_memory=17_000)
    slurm.show(nodes=[full], jobs=[job(n, {"n1": 8}) for n in (1, 2, 3)])
    metrics = printed()
    assert (metrics.one("slurm_cpus_alloc"), metrics.one("slurm_overallocated_cpus")) == (8, 16)
    assert metrics.by("slurm_partition_overallocated_cpus", "partition") == {"batch": 16}
    assert metrics.one("slurm_overallocated_memory_bytes") == 1000 * 2**20
    slurm["jobs"] = (500, b"broken")
    assert "slurm_overallocated_cpus" not in Metrics(command("metrics", "--slurm-url", slurm.url).out)
