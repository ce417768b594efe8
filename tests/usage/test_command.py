"""What `monster usage` prints and says. Times are seconds after T0, a whole hour."""

import contextlib
import csv
import json
import math

import pytest

from monster.collect import loading
from monster.store.pruning import prune
from monster.store.rollups import roll_up
from tests import replay
from tests.faults.conftest import eventually
from tests.harness import Rig, moment
from tests.store.test_rights import Role
from tests.usage.conftest import DAY, HOUR, T0, job, reservation, row, store_tree

TEN_HOURS = T0, T0 + 10 * HOUR


def hours(job_id, count=10, **fields):
    """A run of 2 CPUs from T0 on."""
    return row(job_id, start=0, end=count * HOUR, **{"account": "bio", "billing": 1.0} | fields)


@pytest.fixture
def load(rig):
    return lambda *rows, cluster="lab": loading.load(rig.writer.session, cluster, rows)


def pick(rows, *fields):
    return [tuple(each[name] for name in fields) for each in rows]


def test_a_tree_has_an_account_that_moved_under_each_parent_for_its_time(db, load, usage, rates, command):
    load(hours(1, account="hep", user_name="ada"), hours(2, 1, state="PREEMPTED", user_name="bo"))
    moved = T0 + 4 * HOUR
    tree = [("root", None), ("science", "root"), ("energy", "root"), ("bio", "science")]
    store_tree(
        db,
        [(*each, T0, None) for each in tree]
        + [("hep", "science", T0, moved), ("hep", "energy", moved, None)],
    )
    flags = rates("[report]\ncpu_rate = 0.5\nrefund = ['preemption']")
    assert pick(usage(*TEN_HOURS, "--tree", *flags), "account", "kind", "cpu_hours", "cost") == [
        ("root", "subtotal", 22, 10),
        ("energy", "subtotal", 12, 6),
        ("hep", "subtotal", 12, 6),
        ("hep", "use", 12, 6),
        ("science", "subtotal", 10, 4),
        ("bio", "subtotal", 2, 0),
        ("bio", "preemption", 2, 0),
        ("hep", "subtotal", 8, 4),
        ("hep", "use", 8, 4),
    ]
    assert pick(usage(*TEN_HOURS, "-A", "science,enrgy", "--by", "user"), "user_name", "cpu_hours") == [
        ("ada", 8),
        ("bo", 2),
    ]
    assert "'enrgy' has no hours in this period: did you mean energy?" in usage.said
    period = "--from", T0, "--to", T0 + 10 * HOUR, "--database-url", db.url
    report = json.loads(command("report", "-A", "science", "--format", "json", *period, *flags).out)["usage"]
    assert pick(report["accounts"], "name", "cpu_hours", "cost") == [("hep", 8, 4), ("bio", 2, 0)]
    assert report["rates"] == ["0.5 per CPU-hour", "no charge for preemptions"]
    assert "did you mean science?" in command("report", "-A", "sience", *period).err


def test_what_is_unknown_or_has_no_rate_is_never_priced_at_nothing(db, load, usage, rates):
    def card(model):
        return {"gpus": 1, "gpu_models": (model,), "gpu_counts": (1,), "qos": "normal"}

    load(
        hours(1, account="priced", **card("a100")),
        hours(2, account="other card", **card("t4")),
        hours(3, account="unknown cards", gpus=None, qos="normal"),
        hours(4, account="unknown qos"),
    )
    flags = rates(
        "[report]\ncpu_rate = 1\ngpu_model_rates = {a100 = 3}\nrates = [{qos = 'Lwo', cpu_rate = 0}]"
    )
    rows = usage(*TEN_HOURS, *flags)
    assert pick(rows, "account", "cost", "incomplete") == [
        ("other card", 20, ["cost"]),
        ("priced", 50, []),
        ("unknown cards", 20, ["gpu_hours", "cost"]),
        ("unknown qos", None, ["cost"]),
    ]
    assert rows[0]["rates"] == ["1 per CPU-hour", "no rate for GPU-hours of t4"]
    assert "No hours were priced at a rate for the QOS lwo" in usage.said
    assert "leave out the hours that are unknown or have no rate" in usage.said


def test_a_first_rate_with_a_date_leaves_the_time_before_as_it_was(load, usage, rates):
    load(hours(1, 48))
    later = "rates_timezone = 'UTC'\nrates = [{since = 2026-01-06, billing_rate = 5}]"
    flags = "--by", "day", "--timezone", "UTC"
    rows = usage(T0, T0 + 2 * DAY, *flags, *rates(f"[report]\ncpu_rate = 1\n{later}"))
    assert pick(rows, "cost", "incomplete") == [(48, []), (48 + 24 * 5, [])]
    assert rows[0]["rates"] == ["1 per CPU-hour", "no charge yet for billing-hours"]
    rows = usage(T0, T0 + 2 * DAY, *flags, *rates(f"[report]\n{later}"))
    assert pick(rows, "cost", "incomplete") == [(None, ["cost"]), (24 * 5, [])]


def test_a_rate_for_a_cluster_that_is_not_stored_is_named(load, usage, rates):
    load(hours(1))
    rows = usage(*TEN_HOURS, *rates("[report]\ncpu_rate = 1\nrates = [{cluster = 'labb', cpu_rate = 2}]"))
    assert pick(rows, "cost") == [(20,)]
    assert "A rate is for the cluster 'labb', which is not stored" in usage.said


def test_a_cluster_is_not_free_because_only_another_has_a_rate(load, usage, rates):
    load(hours(1))
    load(hours(1), cluster="east")
    rows = usage(
        *TEN_HOURS, "--cluster", "all", *rates("[report]\nrates = [{cluster = 'east', cpu_rate = 2}]")
    )
    assert pick(rows, "cluster", "cost", "incomplete") == [("east", 40, []), ("lab", None, ["cost"])]


def test_a_gpu_whose_model_accounting_did_not_keep_is_not_priced_as_another(slurm, rig, load, usage, rates):
    load(hours(1, gpus=1, gpu_models=("",), gpu_counts=(1,)))

    def priced(models):
        flags = rates(f"[report]\ncpu_rate = 1\ngpu_rate = 2\ngpu_model_rates = {{{models}}}")
        return pick(usage(*TEN_HOURS, *flags), "cost", "incomplete")

    assert priced("") == [(40, [])]
    assert priced("a100 = 9") == [(20, ["cost"])]
    assert priced("a100 = 9, unknown = 5") == [(70, [])]
    slurm.show(nodes=[replay.node("n1", gres="gpu:2")])
    rig.poll(T0 + DAY)
    assert priced("a100 = 9") == [(40, [])]


def test_lines_in_yen_are_whole_and_add_up(db, load, rates, command):
    load(*(hours(place, 1, user_name=name) for place, name in enumerate(("ada", "bo", "cy"), 1)))
    flags = rates("[report]\ncurrency = 'JPY'\ncpu_rate = 1.2")
    asked = "usage", "--by", "user", *flags, "--database-url", db.url
    lines = csv.DictReader(command(*asked, "--format", "csv").out.splitlines())
    assert pick(lines, "cost") == [("2",), ("3",), ("2",)]
    assert command(*asked).out.splitlines()[5].split()[::4] == ["Total", "7"]


def test_filters_take_any_case_as_slurm_does_and_name_what_they_cannot_tell(db, load, usage, command):
    load(
        hours(1, qos="low", user_name="ada"), hours(2, 1, user_name="bo"), hours(3, account="root", qos="low")
    )
    rows = usage(*TEN_HOURS, "-A", "Bio", "-q", "LOW")
    assert pick(rows, "account", "cpu_hours") == [("bio", 20)]
    assert ("filter_unknown" in rows[0]["caveats"], "has no hours" in usage.said) == (True, False)
    assert "- Some runs have no known QOS, so the filter leaves them out." in usage.said
    assert "filter_unknown" not in usage(*TEN_HOURS, "-A", "bio", "-q", "low", "-u", "ada")[0]["caveats"]
    assert pick(usage(*TEN_HOURS, "--tree", "-q", "low"), "path")[:2] == [(["root"],)] * 2
    report = json.loads(command("report", "-A", "BIO", "--format", "json", "--database-url", db.url).out)
    assert report["usage"]["total"]["cpu_hours"] == 22


def test_an_empty_period_says_so_and_blames_no_rate(db, load, rates, command):
    load(hours(1))
    flags = rates("[report]\ncpu_rate = 1\nrates = [{qos = 'low', cpu_rate = 0}]")
    done = command("usage", "--month", "2020-01", *flags, "--database-url", db.url)
    assert "No hours are stored for this period." in done.err
    assert ("Rates" in done.out, "priced at" in done.err) == (False, False)


def test_a_standby_stores_its_rates_as_it_starts_and_not_when_it_takes_over(db, slurm, rig, rates, command):
    rig.restart(report={"cpu_rate": 1})
    slurm.show()
    assert rig.tick(T0) is None
    with contextlib.closing(Rig(db, slurm.url, report={"cpu_rate": 2})) as standby:
        assert (standby.tick(T0 + 1), standby.collector.slurm.health.standing_by) == (None, True)
        assert db.value("SELECT rate FROM rates()") == 2
        command("db", "rates", *rates("[report]\ncpu_rate = 3"), "--database-url", db.url)
        rig.close()
        eventually(lambda: standby.tick(standby.now + 60) or not standby.collector.slurm.health.standing_by)
    assert db.value("SELECT rate FROM rates()") == 3


def test_billing_units_alone_leave_a_reservation_without_a_rate(slurm, rig, usage, rates):
    slurm.show(reservations=[reservation(0, DAY)])
    for time in (T0, T0 + 60):
        rig.poll(time)
    (line,) = usage(T0, T0 + 60, *rates("[report]\nbilling_rate = 1"))
    assert (line["cost"], line["rates"]) == (None, ["no rate for CPU-hours of reservations"])


def test_a_collector_stores_its_rates_and_other_settings_are_told_apart(
    db, slurm, rig, load, usage, rates, command
):
    rig.restart(report={"cpu_rate": 2, "currency": "SEK"})
    slurm.show()
    assert rig.tick(T0) is None
    load(hours(1))
    assert db.row("SELECT cost, rates FROM charges('-infinity')") == (40, ["2 SEK per CPU-hour"])
    assert pick(usage(*TEN_HOURS), "cost", "currency") == [(40, "SEK")]
    flags = rates("[report]\ncpu_rate = 3")
    assert pick(usage(*TEN_HOURS, *flags), "cost") == [(60,)]
    assert "SQL and Grafana use other rates" in usage.said
    assert command("db", "rates", *flags, "--database-url", db.url).status == 0
    rig.restart()
    assert rig.tick(T0 + 60) is None
    assert db.value("SELECT cost FROM charges('-infinity')") == 60
    usage(*TEN_HOURS, *flags)
    assert "other rates" not in usage.said


def test_clusters_add_up_unless_their_currencies_differ(db, load, usage, rates, command):
    load(hours(1))
    load(hours(1, 5), cluster="east")
    flags = rates("[report]\ncpu_rate = 1\nrates = [{cluster = 'east', cpu_rate = 2}]")
    assert pick(usage(*TEN_HOURS, "--cluster", "all", *flags), "cluster", "cost") == [
        ("east", 20),
        ("lab", 20),
    ]
    assert pick(usage(*TEN_HOURS, "--cluster", "lab,east", "--by", "account", *flags), "cost") == [(40,)]
    command("db", "rates", "--cluster", "east", *flags, "--database-url", db.url)
    refused = command("usage", "--cluster", "all", "--from", T0, "--database-url", db.url)
    assert (refused.status, "cannot be added up" in refused.err) == (2, True)


def test_comments_stay_text_and_need_the_right_to_read_commands(db, load, command):
    load(hours(1, comment="=cmd()\x1b[2J"))
    reader = Role(db, "reader")
    asked = "usage", "--by", "comment", "--from", T0, "--database-url", reader.url
    command("db", "reader", reader.name, "--database-url", db.url)
    refused = command(*asked)
    assert (refused.status, refused.out, "db reader --commands" in refused.err) == (1, "", True)
    assert reader.column("SELECT comment FROM charges('-infinity', group_by => '{tree,user,wckey}')") == [
        None
    ]
    command("db", "reader", reader.name, "--commands", "--database-url", db.url)
    assert "=cmd()\\x1b[2J" in command(*asked).out
    (line,) = csv.DictReader(command(*asked, "--format", "csv").out.splitlines())
    assert line["comment"] == "'=cmd()\\x1b[2J"


def test_a_long_run_that_fails_takes_its_stored_and_frozen_hours_along(db, slurm, rig, load, usage):
    rig.restart(interval=DAY)
    for day in range(7):
        slurm.show(jobs=[job(1, comment="first")])
        rig.poll(T0 + day * DAY)
    prune(rig.writer.session, "lab", math.inf, 3)
    assert db.value("SELECT detail_from FROM retention()") > moment(T0 + DAY)
    slurm.show(jobs=[job(1, 7 * DAY, "NODE_FAIL", comment="last")])
    rig.poll(T0 + 7 * DAY)
    roll_up(rig.writer.session, "lab", math.inf)
    by = "--by", "comment,wckey"
    fields = "comment", "wckey", "kind", "cpu_hours"
    assert pick(usage(T0, T0 + 7 * DAY, *by), *fields) == [("last", None, "node_failure", 2 * 7 * 24)]
    load(row(1, 0, 7 * DAY, "NODE_FAIL", comment="mended", wckey="late"))
    assert pick(usage(T0, T0 + 7 * DAY, *by), *fields) == [("mended", "late", "node_failure", 2 * 7 * 24)]


def test_caveats_name_each_part_of_the_period_that_is_in_doubt(db, slurm, rig, load, usage):
    rig.restart(interval=HOUR)
    for hour in (0, 1, 2, 6, 7):
        slurm.show(jobs=[job(1)] if hour < 2 else [])
        rig.poll(T0 + hour * HOUR)
    db.rows("UPDATE monster_data.clusters SET accounted_until = %s", moment(T0 + 5 * HOUR))
    load(hours(2, 1, size_estimated=True))
    query = "SELECT caveat, coalesce(hours, runs) FROM charge_caveats(%s, %s)"
    assert dict(db.rows(query, moment(T0), moment(T0 + 7 * HOUR))) == {
        "jobs_missing": 1,
        "accounting_behind": 1,
        "estimated_ends": 1,
        "estimated_sizes": 1,
        "reservations_unknown": 3,
        "tree_unknown": 7,
    }
    rows = usage(T0, "2999-01-01")
    assert rows[0]["caveats"][:2] == ["not_over", "jobs_missing"]
    assert "This period is not fully accounted for" in usage.said


def test_a_backfill_does_not_vouch_for_the_time_before_the_first_job_that_slurmdbd_had(db, load):
    load(hours(1))
    period = moment(T0 - 5 * DAY), moment(T0 + DAY)
    db.rows("UPDATE monster_data.clusters SET backfilled = multirange(tstzrange(%s, %s))", *period)
    caveats = dict(db.rows("SELECT caveat, hours FROM charge_caveats(%s, %s)", *period))
    assert ("jobs_missing" in caveats, caveats["jobs_purged"]) == (False, 4 * 24 + 10)


def test_polls_that_could_not_list_reservations_do_not_vouch_for_them(db, slurm, rig):
    rig.restart(interval=HOUR)
    for hour in range(4):
        slurm.show()
        if hour == 1:
            slurm["reservations"] = {"errors": [{"error": "Access denied", "error_number": 2002}]}
        rig.poll(T0 + hour * HOUR)
    query = "SELECT hours FROM charge_caveats(%s, %s) WHERE caveat = 'reservations_unknown'"
    assert db.column(query, moment(T0), moment(T0 + 3 * HOUR)) == [1]


def test_time_that_only_monster_observed_has_no_accounts_or_reservations(db, load):
    load(hours(1))
    db.rows("INSERT INTO monster_data.imported_spans VALUES (1, %s, %s)", moment(T0), moment(T0 + 4 * HOUR))
    caveats = db.rows("SELECT caveat, hours FROM charge_caveats(%s, %s)", *map(moment, TEN_HOURS))
    assert caveats == [
        ("jobs_missing", 6),
        ("imported", 4),
        ("reservations_unknown", 10),
        ("tree_unknown", 10),
    ]


def test_sealed_hours_have_no_qos_and_so_no_rate_that_depends_on_one(db, load, usage, rates):
    load(hours(1, qos="low"))
    db.rows("UPDATE monster_data.clusters SET pruned = %s, usage_rolled = %s", *[moment(T0 + 4 * HOUR)] * 2)
    db.rows("DELETE FROM monster_data.hourly_usage")
    # As release 0.1 left them.
    db.rows(
        "INSERT INTO monster_data.hourly_usage SELECT 1, hour, NULL, 'bio', NULL, NULL, 7200, 0, 0, 0"
        " FROM generate_series(%s::timestamptz, %s, '1 hour') hour",
        *(moment(T0 + hour * HOUR) for hour in (0, 3)),
    )
    flags = rates("[report]\ncpu_rate = 1\nrates = [{qos = 'low', cpu_rate = 0.5}]")
    rows = usage(*TEN_HOURS, "--by", "qos", *flags)
    assert pick(rows, "qos", "cpu_hours", "cost") == [("low", 12, 6), (None, 8, None)]
    assert "Release 0.1 pruned this time" in usage.said


@pytest.mark.parametrize(
    ("flags", "settings", "complaint"),
    [
        (["--by", "acount"], "", "did you mean account"),
        (["--by", "day,month"], "", "only one of day, week and month"),
        ([], "rates = [{partition = 'a'}]", "it sets no rate"),
        ([], "rates = [{since = 2027, cpu_rate = 1}]", "write the day as 2027-01-01"),
        ([], "rates = [{from = 2027-01-01, cpu_rate = 1}]", "rates.0.from is not a setting"),
        ([], "rates = [{partition = 'a,b', cpu_rate = 1}]", "give one name"),
        ([], "cpu_rate = 1\nrates = [{cpu_rate = 2}]", "two rates are for cpu_hours"),
        ([], "cpu_rate = '0,02'", "cpu_rate is wrong"),
        ([], "refund = ['preempted']", "'preemption'"),
    ],
)
def test_mistakes_are_named(command, rates, flags, settings, complaint):
    refused = command("usage", *flags, *rates(f"[report]\n{settings}"))
    assert (refused.status, complaint in refused.err) == (2, True), refused.err
