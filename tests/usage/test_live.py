"""Three hours on real Slurm, whose clock jumps from scene to scene, against sreport."""

import contextlib
import json
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.harness import Rig, new_database
from tests.labs import SCRIPTS, SLURM_RELEASES, SlurmLab
from tests.sources.test_live_sources import succeed

pytestmark = pytest.mark.lab

HOUR = 3600
AMOUNTS = {"cpu": "cpu_hours", "gres/gpu": "gpu_hours", "billing": "billing_hours"}
# By the minute at which each begins. The lab starts at minute 0, and setting it up may take until the first.
SCENES = {
    10: "begin",
    22: "interrupt",
    31: "resume",
    44: "end_some",
    73: "next_hour",
    125: "reserve_more",
    140: "disturb",
    185: "quiet",
}


def play(lab, scene):
    functions = (SCRIPTS / "usage.sh").read_text().removesuffix('"$1"\n')
    lab.do("run", "bash", "-s", stdin=f"{functions}{(SCRIPTS / 'month_end.sh').read_text()}{scene}".encode())


def written(epoch):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch))


@pytest.fixture(scope="module", params=SLURM_RELEASES)
def site(request, postgresql_url):
    start = int(time.time()) // HOUR * HOUR - 5 * HOUR
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("LAB_CLOCK", str(start))
        lab = stack.enter_context(SlurmLab(request.param))
        patch.delenv("LAB_CLOCK")
        patch.setenv("SLURM_JWT", lab.token)
        polled, backfilled = (stack.enter_context(new_database(postgresql_url)) for _ in range(2))
        rig = stack.enter_context(contextlib.closing(Rig(polled, lab.url, cluster="lab", interval=HOUR)))
        polls = {}

        def poll(scene):
            polls[scene] = now = int(lab.run("date +%s"))
            assert [rig.tick(now, source) for source in ("slurm", "policy", "accounting")] == [None] * 3

        play(lab, "set_up")
        poll("set_up")
        for minute, scene in SCENES.items():
            play(lab, f"jump {start + 60 * minute}; {scene}")
            poll(scene)
        lab.run(f"sacctmgr -i rollup {written(start)} {written(start + 3 * HOUR)}")
        succeed(backfilled, "backfill", "--since", start - HOUR, "--slurm-url", lab.url)
        yield SimpleNamespace(lab=lab, start=start, polled=polled, backfilled=backfilled, polls=polls)


def sreport(site, first_hour, hours):
    """The seconds of each line, by account, user and resource. An account's line has all that is below it."""
    since, until = (written(site.start + HOUR * each) for each in (first_hour, first_hour + hours))
    report = f"cluster AccountUtilizationByUser start={since} end={until} format=Account,Login,TresName,Used"
    lines = site.lab.run(f"sreport -nP -t seconds -T {','.join(AMOUNTS)} {report}").splitlines()
    return +Counter({tuple(line.split("|")[:3]): int(line.split("|")[3]) for line in lines})


@pytest.fixture
def usage(site, command):
    def rows(db, first_hour, hours, *flags):
        since = site.start + HOUR * first_hour
        period = "--from", since, "--to", since + HOUR * hours
        done = command("usage", *period, *flags, "--format", "json", "--database-url", db.url)
        assert done.status == 0, done.err
        return json.loads(done.out), done.err

    return rows


def as_in_sreport(rows):
    seconds = Counter()
    for row in rows:
        if row["kind"] == "subtotal" or row["user_name"]:
            for resource, amount in AMOUNTS.items():
                seconds[row["account"], row["user_name"] or "", resource] += HOUR * row[amount]
    return +Counter({key: round(each, 3) for key, each in seconds.items()})


@pytest.mark.parametrize("period", [(0, 1), (1, 1), (0, 2)])
def test_every_line_of_a_polled_database_equals_sreport(site, usage, period):
    expected = sreport(site, *period)
    rows, _ = usage(site.polled, *period, "--by", "account,user", "--tree")
    assert as_in_sreport(rows) == expected
    assert expected["hep", "alice", "gres/gpu"] > 0
    assert ["root", "science", "physics", "hep"] in [row["path"] for row in rows]


@pytest.mark.parametrize("period", [(0, 1), (1, 1), (0, 2)])
def test_a_backfill_lacks_only_reservations_and_says_so(site, usage, period):
    rows, said = usage(site.backfilled, *period, "--by", "account,user", "--tree")
    reserved = Counter()
    for row in usage(site.polled, *period, "--by", "account,user", "--tree")[0]:
        if row["kind"] == "unused_reservation":
            above = [{**row, "kind": "subtotal", "account": each, "user_name": None} for each in row["path"]]
            reserved += as_in_sreport([row, *above])
    assert reserved
    assert as_in_sreport(rows) + reserved == sreport(site, *period)
    assert "Only polls know reservations" in said
    assert {caveat for row in rows for caveat in row["caveats"]} == {
        "reservations_unknown",
        "tree_assumed",
    }


@pytest.mark.parametrize("way", ["polled", "backfilled"])
def test_lost_hours_are_those_of_the_runs_that_sacct_gives_as_lost(site, usage, way):
    kinds = {"NODE_FAIL": "node_failure", "PREEMPTED": "preemption"}
    listed = site.lab.run(f"sacct -aXDPn -S {written(site.start)} -o State,Account,CPUTimeRAW")
    runs = [line.split("|") for line in listed.splitlines()]
    expected = {(kinds[state], account): int(seconds) for state, account, seconds in runs if state in kinds}
    rows, _ = usage(getattr(site, way), 0, 2)
    lost = [row for row in rows if row["kind"] in kinds.values()]
    assert {(row["kind"], row["account"]): round(HOUR * row["cpu_hours"]) for row in lost} == expected
    assert expected.keys() == {("node_failure", "chem"), ("preemption", "physics")}


def test_a_polled_hour_has_no_caveat(site, usage):
    rows, said = usage(site.polled, 1, 1, "--by", "account,qos,comment", "--tree", "-A", "physics")
    assert "not fully accounted for" not in said
    jobs = [(row["account"], row["qos"], row["comment"]) for row in rows if row["kind"] == "use"]
    assert jobs == [("hep", "high", "grant-7")]


def test_a_failure_a_change_and_a_deletion_of_a_reservation_count_from_the_poll_that_sees_them(site, usage):
    expected, found = (
        sreport(site, 2, 1),
        as_in_sreport(usage(site.polled, 2, 1, "--tree", "--by", "user")[0]),
    )
    # Each concerns a node of 8 CPUs.
    most = 8 * (site.polls["disturb"] - site.start - 140 * 60 + 2)
    for account in ("repair", "dropped", "chem", "joined"):
        assert expected[account, "", "cpu"] > 8 * 14 * 60
        assert found[account, "", "cpu"] == pytest.approx(expected[account, "", "cpu"], abs=most)
