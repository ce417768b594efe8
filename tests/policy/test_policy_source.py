"""Accounts, associations, QOS, licences and settings, from recorded replies."""

import contextlib
import re

import psycopg
import pytest

from monster.store.clusters import copy_clusters, drop_cluster
from monster.store.database import Database
from monster.store.session import Session
from tests.faults.driven import NO_DATABASE, Driven
from tests.harness import Rig, epoch, new_database
from tests.policy.recorded import EVERY_VERSION, NEWEST, Site, text
from tests.policy.sacctmgr import assert_agrees, unknown_limits
from tests.replay import T0

TABLES = ("accounts", "associations", "qos", "licenses", "scheduler_settings")
DAY = 86_400


def everything(db, columns="name, start_time, end_time"):
    return {table: db.rows(f"SELECT {columns} FROM monster_data.{table} ORDER BY 1") for table in TABLES}


def poll(rig, seconds=0):
    """Gives the error of the policy's poll."""
    assert rig.tick(T0 + seconds) is None
    rig.tick(T0 + seconds, "policy")
    return rig.collector.workers["policy"].latest.error


def places(db, account):
    rows = db.rows("SELECT parent, start_time, end_time FROM accounts WHERE account = %s ORDER BY 2", account)
    return [(parent, epoch(start) - T0, end and epoch(end) - T0) for parent, start, end in rows]


def test_every_version_agrees_with_sacctmgr_and_leaves_out_the_other_cluster(db, slurm):
    for release, version in EVERY_VERSION:
        site = Site(slurm, release, version)
        assert {each["cluster"] for each in site.associations} == {"lab", "east"}
        with contextlib.closing(Rig(db, slurm.url)) as rig:
            assert poll(rig) is None
            assert_agrees(db, text(release, "sacctmgr"), unknown_limits(version))
            assert db.rows("SELECT license, total FROM licenses") == [("matlab", 4)] * (version >= 38)
            assert len(site.asked("conf")) == (version >= 45)
            defaults = "SELECT user_name FROM associations WHERE is_default ORDER BY 1"
            assert db.column(defaults) == ["alice", "bob", "carol", "dave", "root"]
            drop_cluster(rig.writer.session, "lab")
        assert not any(everything(db).values())


def test_the_settings_are_scontrols_and_only_those_of_the_scheduler(db, slurm, rig):
    Site(slurm)
    poll(rig)
    shown = dict(re.findall(r"^(\w+) += (.*)$", text("26.05", "config"), re.MULTILINE))
    stored = dict(db.rows("SELECT name, value FROM scheduler_settings"))
    same = """AccountingStorageEnforce PreemptMode PreemptType PriorityDecayHalfLife PriorityMaxAge
        PriorityType PriorityWeightAge PriorityWeightQOS PriorityWeightTRES SchedulerParameters SchedulerType
        SelectTypeParameters"""
    for name in same.split():
        assert stored[name] == shown[name]
    assert (stored["PriorityFavorSmall"], stored["PriorityParameters"]) == ("no", None)
    assert not [name for name in stored if re.search("Auth|User|Host|Mem", name)]


@pytest.mark.parametrize(("release", "version"), [NEWEST[0], NEWEST[-1]])
def test_a_cluster_that_the_settings_rename_gets_its_own_associations_or_none(
    db, slurm, rig, release, version
):
    site = Site(slurm, release, version)
    rig.restart(cluster="mine")
    error = poll(rig)
    if version < 40:
        assert "east, lab" in error
        assert db.rows("SELECT * FROM accounts") == []
        site.associations[:] = [each for each in site.associations if each["cluster"] == "lab"]
        error = poll(rig, 300)
    else:
        assert site.asked("associations") == [f"{site.path}associations?cluster=lab"]
    assert error is None
    assert_agrees(db, text(release, "sacctmgr"), unknown_limits(version))


def test_only_a_change_is_written_and_it_begins_an_interval(db, slurm, rig):
    site = Site(slurm)
    poll(rig)
    before = everything(db, "name, xmin::text")
    poll(rig, 300)
    rig.restart()
    poll(rig, 600)
    assert everything(db, "name, xmin::text") == before
    site.account("ocean")["parent_account"] = "science"
    site.account("earth")["max"]["jobs"]["active"]["number"] = 0
    site.associations[:] = [each for each in site.associations if each["account"] != "bio"]
    site.replies["qos"]["qos"].pop()
    poll(rig, 900)
    assert places(db, "ocean") == [("earth", 0, 900), ("science", 900, None)]
    assert (places(db, "bio"), places(db, "earth")) == ([("root", 0, 900)], [("science", 0, None)])
    limit = "SELECT value FROM association_limits WHERE account = 'earth' AND name = 'MaxJobs'"
    assert db.column(f"{limit} ORDER BY start_time") == [51, 0]
    assert db.column("SELECT qos FROM qos WHERE end_time IS NOT NULL") == ["closed"]
    assert db.value("SELECT count(*) FROM associations WHERE end_time IS NOT NULL") == 3


@pytest.mark.parametrize(("release", "version"), [NEWEST[0], NEWEST[-1]])
def test_no_failure_partial_view_or_empty_reply_ends_an_interval(db, slurm, rig, release, version):
    site = Site(slurm, release, version)
    poll(rig)
    before, good = everything(db), dict(site.replies)
    whole = good["associations"]
    without_bio = [each for each in site.associations if each["account"] != "bio"]
    qos_key = "QOS" if version < 39 else "qos"
    troubles = [
        ({"associations": good["as_carol"]}, "AdminLevel=Operator"),
        ({"associations": good["as_stranger"]}, "associations"),
        ({"associations": whole | {"associations": [*without_bio, {"account": 7}]}}, "cannot be read"),
        ({"associations": whole | {"associations": without_bio, "errors": [{"error": "lost"}]}}, "lost"),
        ({"associations": b'{"associations": [{"account": "ro'}, "cut short"),
        ({"qos": (500, b"{}")}, "slurmdbd runs"),
        ({"licenses": (500, b"{}")}, "slurmctld runs"),
        ({"qos": good["qos"] | {qos_key: []}}, None),
        ({"qos": (404, b"")}, None),
    ]
    troubles += [({"conf": {"slurm_conf": {}}}, "no settings")] * (version >= 45)
    for hour, (replies, error) in enumerate(troubles, 1):
        site.replies = good | replies
        said = poll(rig, hour * 3600)
        assert error in said if error else said is None
        assert everything(db) == before


def test_associations_are_read_a_few_accounts_at_a_time_and_all_or_none_count(db, slurm, rig, monkeypatch):
    monkeypatch.setattr("monster.sources.policy.client._ACCOUNTS_PER_REQUEST", 2)
    site = Site(slurm)
    site.list_accounts()
    assert poll(rig) is None
    assert_agrees(db, text("26.05", "sacctmgr"), unknown_limits(45))
    accounts = {each["account"] for each in site.associations}
    assert [path.count("%2C") <= 2 for path in site.asked("associations") if "account=" in path] == [True] * (
        (len(accounts) + 1) // 2
    )
    before = everything(db)
    site.associations[:] = [each for each in site.associations if each["account"] != "bio"]
    site.failing_account = "science"
    assert "slurmdbd runs" in poll(rig, 300)
    assert everything(db) == before
    site.failing_account = None
    assert poll(rig, 600) is None
    assert places(db, "bio") == [("root", 0, 600)]


def test_the_last_licence_ends_when_it_is_removed(db, slurm, rig):
    site = Site(slurm)
    poll(rig)
    site.replies["licenses"]["licenses"] = []
    assert poll(rig, 300) is None
    assert epoch(db.value("SELECT end_time FROM licenses")) == T0 + 300


def test_what_an_ordinary_user_sees_is_stored_and_doctor_names_the_remedy(db, slurm, rig, command):
    site = Site(slurm)
    site.replies["associations"] = site.replies["as_carol"]
    poll(rig)
    assert db.column("SELECT account FROM associations ORDER BY 1") == ["chem", "ocean"]
    lines = command("doctor", "--slurm-url", slurm.url, "--database-url", db.url).out
    assert re.search(r"warning +policy poll.*PrivateData=users", lines, re.DOTALL)
    site.replies["slurmdb_jobs"]["jobs"] = []
    rig.close()
    done = command("collect", "--once", "--slurm-url", slurm.url, "--database-url", db.url)
    assert (done.status, "PrivateData=users" in done.err) == (0, True), done.err


def test_a_limit_in_a_new_shape_is_unknown_and_not_unlimited(db, slurm, rig):
    site = Site(slurm)
    site.account("bio")["max"]["jobs"]["active"] = ["five"]
    site.account("bio")["max"]["tres"]["total"] = "cpu=5"
    assert poll(rig) is None
    limits = "SELECT name, value FROM association_limits WHERE account = 'bio' ORDER BY 1"
    assert db.rows(limits) == [("GrpTRES", None), ("MaxJobs", None)]


def test_many_associations_are_read_rarely_unless_a_job_names_a_new_account(db, slurm, rig, monkeypatch):
    # The lab's 15 then count as 30,000.
    monkeypatch.setattr("monster.collect.polled.policy._ASSOCIATIONS_PER_SECOND", 5 / 2000)
    site, asked_at = Site(slurm), []
    for minute in range(0, 90, 5):
        if minute == 10:
            site.associations.append(site.account("bio") | {"account": "new"})
        if minute in (15, 20):
            site.job("first")["account"] = "new" if minute == 15 else "never-listed"
        count = len(site.asked("associations"))
        assert poll(rig, minute * 60) is None
        asked_at += [minute] * (len(site.asked("associations")) - count)
    assert asked_at == [0, 15, 20, 80]
    assert places(db, "new") == [("root", 900, None)]


def test_a_slurmdbd_that_fails_is_asked_ever_more_rarely_and_each_poll_says_so(db, slurm, rig):
    site = Site(slurm)
    site.replies["associations"] = 500, b"{}"
    assert all("slurmdbd runs" in poll(rig, minute * 60) for minute in range(0, 40, 5))
    assert len(site.asked("associations")) == len([0, 5, 15, 35])


def test_slurmdbd_is_not_asked_where_accounting_is_turned_off(db, slurm, rig):
    site = Site(slurm)
    rig.restart(slurm={"accounting_interval": 0})
    assert poll(rig) is None
    assert (site.asked("qos"), site.asked("associations"), len(site.asked("licenses"))) == ([], [], 1)


def test_spooled_polls_keep_their_times_unless_later_ones_are_stored(db, slurm, tmp_path):
    site = Site(slurm)

    def run(url, folder, parents):
        with contextlib.closing(
            Driven(url, slurm.url, data_dir=tmp_path / folder, cluster="lab")
        ) as collector:
            for seconds, parent in parents.items():
                site.account("ocean")["parent_account"] = parent
                collector.tick(T0 + seconds)
                collector.tick(T0 + seconds, "policy")

    run(NO_DATABASE, "a", {0: "earth", 300: "earth", 600: "bio"})
    run(db.url, "a", {900: "bio"})
    run(NO_DATABASE, "b", {1200: "chem"})
    run(db.url, "a", {1500: "bio"})
    run(db.url, "b", {3000: "bio"})
    assert places(db, "ocean") == [("earth", 0, 600), ("bio", 600, None)]
    assert db.value("SELECT count(*) FROM source_polls WHERE source = 'policy' AND ok") == 7


def test_what_a_clock_dated_ahead_moves_back_and_all_of_it_is_copied(db, postgresql_url, slurm, rig):
    site = Site(slurm)
    poll(rig)
    site.account("ocean")["parent_account"] = "bio"
    rig.tick(T0 + 300 + DAY, "policy")
    poll(rig, 600)
    assert places(db, "ocean") == [("earth", 0, 300), ("bio", 300, None)]
    rig.close()
    with new_database(postgresql_url) as target, psycopg.connect(db.url, autocommit=True) as source:
        with contextlib.closing(Session(Database(target.url))) as session:
            copy_clusters(source, session, lambda *_: None)
        assert {table: set(rows) for table, rows in everything(target).items()} == {
            table: set(rows) for table, rows in everything(db).items()
        }


@pytest.mark.parametrize(("release", "version"), [("24.11", 40), ("26.05", 45)])
def test_backfill_stores_the_tree_with_its_deleted_accounts_once(db, slurm, command, release, version):
    site = Site(slurm, release, version)
    site.list_accounts()
    flags = "--slurm-url", slurm.url, "--database-url", db.url
    site.replies["slurmdb_jobs"]["jobs"] = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MONSTER_SLURM__USER", "root")
        patch.setenv("SLURM_JWT", "token")
        for _ in range(2):
            assert command("backfill", "--since", "1h", *flags).status == 0
        assert_agrees(db, text(release, "sacctmgr"), unknown_limits(version))
        ended = db.rows(
            "SELECT account, parent, start_time = end_time FROM accounts WHERE end_time IS NOT NULL"
        )
        assert ended == [("ended", "earth", True)]
        assert db.rows("SELECT * FROM source_polls") == []
        site.associations[:] = [each for each in site.associations if each["user"] == "carol"]
        done = command("backfill", "--since", "1h", *flags)
    assert (done.status, "AdminLevel=Operator" in done.err) == (1, True)
