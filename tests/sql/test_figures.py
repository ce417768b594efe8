"""Each function against the simulator's record. What is sampled is compared at the polls, and so exactly."""

from collections import Counter, defaultdict

import numpy
import pytest

from tests.harness import epoch, moment
from tests.replay import T0
from tests.sql.truth import GAP, INTERVAL, PERIOD, POLLS, SINCE, UNTIL, holds, overlap

OBSERVED = (UNTIL - SINCE - (GAP[1] - GAP[0])) / 3600


def call(reader, function, more=""):
    return reader.rows(f"SELECT * FROM {function}(%s, %s, %s{more})", *PERIOD)


def sums(rows, key, value):
    totals = Counter()
    for row in rows:
        totals[key(row)] += value(row) or 0
    return dict(+totals)


def test_coverage_and_gaps(reader):
    (row,) = call(reader, "coverage")
    assert (row.hours, row.observed_hours) == pytest.approx(((UNTIL - SINCE) / 3600, OBSERVED))
    gaps = "SELECT start_time, end_time FROM unobserved(to_timestamp(%s), to_timestamp(%s), 'demo')"
    assert [tuple(map(epoch, gap)) for gap in reader.rows(gaps, T0 - 50, POLLS[-1] + 999)] == [
        (T0 - 50, T0),
        GAP,
        (POLLS[-1] + INTERVAL, POLLS[-1] + 999),
    ]
    assert reader.rows(gaps, GAP[1], POLLS[-1] + INTERVAL) == []


@pytest.mark.parametrize(("resource", "size"), [("cpu", "cpus"), ("memory", "memory_mib")])
def test_capacity_by_class(reader, truth, resource, size):
    rows = [row for row in call(reader, "capacity_hours", ", NULL") if row.resource == resource]
    assert {row.partition for row in rows} == {None, "batch", "short", "gpu", "bigmem", "cloud"}
    for row in rows:
        expected = Counter()
        for look in truth.seen:
            if row.partition in (None, *(each.name for each in look.partitions)):
                held, have = getattr(look, size), getattr(look.kind, size)
                expected["allocated"] += look.hours * held
                expected[look.condition.replace("draining", "down")] += look.hours * (have - held)
                expected["unobserved"] += have * (GAP[1] - GAP[0]) / 3600 * (look.time == T0)
        stored = {name: getattr(row, f"{name}_hours") for name in expected.keys() - {"up"}}
        stored["up"] = row.idle_hours + row.unallocatable_hours + row.powered_down_hours
        assert stored == pytest.approx(dict(expected))
        assert row.total_hours == pytest.approx(expected.total())
        assert row.partition or min(expected[name] for name in ("down", "maintenance", "reserved")) > 0


def test_each_node_and_its_shards(reader, truth):
    rows = call(reader, "node_hours")
    for column, size in (("cpu", "cpus"), ("memory_mib", "memory_mib"), ("shard", "shards")):
        assert sums(
            rows, lambda row: row.node, lambda row, c=column: getattr(row, f"allocated_{c}_hours")
        ) == pytest.approx(
            sums(truth.seen, lambda look: look.node, lambda look, s=size: look.hours * getattr(look, s))
        )
    (row,) = (row for row in rows if row.node == "mix01")
    assert (row.node_type, row.gpu_hours) == (
        "24 CPUs, 188 GiB, 2 x t4, 2 x v100",
        pytest.approx(4 * OBSERVED),
    )


def test_stranded_gpus(reader, truth):
    expected = Counter()
    looks = [look for look in truth.seen if look.kind.prefix == "gpu"]
    for look in (look for look in looks if look.condition == "up"):
        short = look.kind.memory_mib - look.memory_mib < 2 * look.partitions[0].memory_per_cpu
        if cause := "cpus" if look.cpus == look.kind.cpus else "memory" if short else None:
            expected[cause] += look.hours * (4 - look.gpus)
    (a100,) = (row for row in call(reader, "capacity_hours") if row.gpu_model == "a100")
    assert a100.allocated_hours == pytest.approx(sum(look.hours * look.gpus for look in looks))
    assert (a100.lacking_cpus_hours, a100.lacking_memory_hours) == pytest.approx(
        (expected["cpus"], expected["memory"])
    )
    blamed = sum(row.gpu_hours for row in call(reader, "stranded_gpus") if row.node.startswith("gpu"))
    # Jobs end between polls, and take no blame from then on.
    assert blamed == pytest.approx(expected.total(), rel=0.1)
    assert blamed > 0.5


@pytest.mark.parametrize(
    ("column", "size"),
    [
        ("cpu", "cpus"),
        ("memory_mib", "memory_mib"),
        ("gpu", "cards"),
        ("shard", "shards"),
        ("billing", "cpus"),
    ],
)
def test_usage_is_cut_at_the_edges(reader, truth, column, size):
    def key(run):
        return run.partition, run.account, run.user_name

    stored = sums(call(reader, "usage_hours"), key, lambda row: getattr(row, f"{column}_hours"))
    assert stored == pytest.approx(dict(truth.used(size, key)))


def test_usage_by_run_and_by_shape(reader, truth):
    query = "SELECT * FROM allocations_during(%s, %s) WHERE cluster = %s"
    assert sums(
        reader.rows(query, *PERIOD), lambda row: row.state, lambda row: row.billing_hours
    ) == pytest.approx(dict(truth.used("cpus", lambda run: run.state)))
    assert sum(row.gpu_hours for row in reader.rows(query, *PERIOD)) == pytest.approx(
        truth.used("cards", bool).total()
    )
    ran = [run for run in truth.runs.values() if run.start_time]
    shapes = call(reader, "request_shapes")
    assert sums(shapes, lambda row: row.partition, lambda row: row.hours) == pytest.approx(
        sums(ran, lambda run: run.partition, lambda run: overlap(run.start_time, run.end_time))
    )
    assert sum(row.gpu_hours for row in shapes) == pytest.approx(truth.used("gpus", bool).total())


def test_a_day_ends_at_midnight_in_its_own_zone(reader, truth):
    # T0 is 08:00 UTC, and this zone is 13:45 ahead.
    midnight = T0 + 2 * 3600 + 900
    rows = call(reader, "demand", ", 'day', 'Pacific/Chatham'")
    assert sums(rows, lambda row: epoch(row.end_time), lambda row: row.running_cpus) == pytest.approx(
        {
            until: truth.used("cpus", bool, since, until).total() * 3600 / (until - since)
            for since, until in ((SINCE, midnight), (midnight, UNTIL))
        }
    )


def test_outcomes(reader, truth):
    ended = [run for run in truth.runs.values() if SINCE <= (run.end_time or 0) < UNTIL]
    rows = call(reader, "outcomes")
    assert sums(rows, lambda row: (row.user_name, row.state), lambda row: row.runs) == Counter(
        (run.user_name, run.state) for run in ended
    )
    whole = truth.used(
        "cpus", lambda run: run.state if SINCE <= (run.end_time or 0) < UNTIL else None, 0, UNTIL
    )
    del whole[None]
    assert sums(rows, lambda row: row.state, lambda row: row.cpu_hours) == pytest.approx(dict(whole))
    assert {row.unused_cpu_hours for row in rows} == {None}


def test_failed_runs_by_node(reader, truth):
    left = defaultdict(list)
    for held in truth.holdings:
        if SINCE <= (held.end_time or 0) < UNTIL:
            left[held.node].append(truth.run_of(held))
    failed = {
        node: [run.user_name for run in runs if run.state in ("FAILED", "NODE_FAIL")]
        for node, runs in left.items()
    }
    assert {row.node: row[2:] for row in call(reader, "node_outcomes")} == {
        node: (len(left[node]), len(users), len(set(users))) for node, users in failed.items()
    }
    assert any(len(users) > len(set(users)) for users in failed.values())


def test_nothing_is_said_of_a_period_after_the_last_poll(reader):
    later = moment(POLLS[-1] + 7200), moment(POLLS[-1] + 86_400)
    taking_a_period = """SELECT proname FROM pg_proc WHERE proargnames[1:2] = '{since,until}'
                         AND pronamespace = 'monster'::regnamespace"""
    arguments = {"capacity_series": ", 'demo', '1h'", "node_series": ", 'demo', '1h', '{cpu01}'"}
    arguments |= {"node_timeline": ", 'demo'", "queue_series": ", 'demo', '1h'", "periods": ", 'day'"}
    arguments["sensor_series"] = ", 'demo', '1h', 'cpu01', 'power'"
    found = {
        name: reader.rows(f"SELECT * FROM {name}(%s, %s{arguments.get(name, '')})", *later)
        for name in reader.column(taking_a_period)
    }
    assert {row.observed_hours for row in found.pop("coverage")} == {0}
    assert all(row.total_hours == row.unobserved_hours for row in found.pop("capacity_hours"))
    assert {row.jobs for row in found.pop("queue_series")} == {None}
    assert {(row.measured_kwh, row.uncovered_seconds) for row in found.pop("energy")} == {(None, 79_200)}
    assert {(row.kwh, row.coverage) for row in found.pop("power_by")} == {(None, 0)}
    assert {row.value for row in found.pop("sensor_series")} <= {None}
    assert {name for name, rows in found.items() if rows} == {"charge_caveats", "periods", "unobserved"}
    assert reader.rows("SELECT * FROM who_was_on('cpu01', %s, %s)", *later) == []


def test_waits(reader, truth):
    cpus = sums(truth.holdings, lambda held: (held.job_id, held.submit_time), lambda held: held.cpus)
    waits, outcomes = defaultdict(list), Counter()
    for key, run in truth.runs.items():
        left = run.start_time or run.end_time or UNTIL
        if run.submit_time < UNTIL and left >= SINCE:
            outcomes["waiting" if left >= UNTIL else "started" if run.start_time else "cancelled"] += 1
        if run.start_time and SINCE <= left < UNTIL:
            size = next(4**power for power in range(9) if cpus[key] <= 4**power)
            for group in ((None, None), (run.partition, size)):
                waits[group].append(left - run.submit_time)
    rows = call(reader, "wait_percentiles") + call(reader, "wait_percentiles", ", true, true")
    assert {
        (row.partition, row.up_to_cpus): [row.runs, row.submit_median_seconds, row.submit_p95_seconds]
        for row in rows
    } == {
        group: pytest.approx([len(each), *numpy.percentile(each, [50, 95])]) for group, each in waits.items()
    }
    assert Counter(row.outcome for row in call(reader, "waits")) == outcomes
    pending = sum(
        overlap(time, time + INTERVAL)
        for run in truth.runs.values()
        for time in POLLS
        if run.submit_time <= time < (run.start_time or run.end_time or time + 1)
    )
    assert sum(row.job_hours for row in call(reader, "pending_hours")) == pytest.approx(pending)


def test_outages_and_the_jobs_they_hit(reader, truth):
    expected = [each for each in truth.outages() if each.start < UNTIL and (each.end or UNTIL) > SINCE]
    assert {
        (row.node, epoch(row.start_time)): (row.hours, row.reason, row.job_ids)
        for row in call(reader, "outages")
    } == {
        (each.node, each.start): (pytest.approx(each.hours), each.reason, each.job_ids) for each in expected
    }
    assert sum(len(each.job_ids) for each in expected) > 10


def test_availability(reader, truth):
    outages = [each for each in truth.outages() if each.start > T0]
    rows = [row for row in call(reader, "availability") if not truth.kinds[row.node].cloud]
    assert len(rows) == 28
    for row in rows:
        hours = Counter(
            sums((x for x in truth.seen if x.node == row.node), lambda x: x.condition, lambda x: x.hours)
        )
        up = OBSERVED - hours["down"] - hours["maintenance"]
        began = sum(SINCE <= each.start < UNTIL for each in outages if each.node == row.node)
        ended = [
            each.length for each in outages if each.node == row.node and SINCE <= (each.end or 0) < UNTIL
        ]
        assert (row.availability, row.mtbf_hours, row.mttr_hours) == pytest.approx(
            (up / (up + hours["down"]), up / began if began else None, numpy.mean(ended) if ended else None)
        )


def test_who_was_on_a_node_by_any_of_its_names(reader, truth):
    for time in range(SINCE, UNTIL, 1500):
        expected = sorted((h.job_id, h.cpus) for h in truth.holdings if h.node == "cpu01" and holds(h, time))
        for name in ("cpu01", "IDRAC-cpu01", "192.0.2.1", "D000001"):
            assert reader.rows("SELECT job_id, cpus FROM who_was_on(%s, %s)", name, moment(time)) == expected
    wide = Counter(held.job_id for held in truth.holdings if held.end_time).most_common(1)[0][0]
    assert {(row.node, row.job_id) for row in reader.rows("SELECT * FROM neighbours(%s, 'demo')", wide)} == {
        (other.node, other.job_id)
        for own in truth.holdings
        for other in truth.holdings
        if own.job_id == wide != other.job_id
        and own.node == other.node
        and overlap(other.start_time, other.end_time, own.start_time, own.end_time)
    }


@pytest.mark.parametrize("step", [300, 7200])
def test_series_are_means_over_what_was_observed(reader, truth, step):
    allocated = sums(truth.seen, lambda look: look.time, lambda look: look.cpus)
    expected = {}
    for start in range(SINCE // step * step, UNTIL, step):
        since, until = max(start, SINCE), min(start + step, UNTIL)
        weights = [overlap(time, time + INTERVAL, since, until) for time in POLLS]
        expected[start] = (
            numpy.average([allocated[t] for t in POLLS], weights=weights) if any(weights) else None
        )
    rows = call(reader, "capacity_series", f", '{step} s'")
    assert {epoch(row.time): row.allocated for row in rows} == pytest.approx(expected)
    rows = call(reader, "queue_series", f", '{step} s'")
    assert {epoch(row.time): row.cpus for row in rows if row.state == "RUNNING"} == pytest.approx(expected)


def test_timeline_gives_the_condition_at_every_poll(reader, truth):
    rows = call(reader, "node_timeline")
    shown = {row.node for row in rows}
    assert shown >= {look.node for look in truth.seen if look.hours and look.condition == "down"}

    def condition(node, time):
        return [row.condition for row in rows if row.node == node and epoch(row.time) <= time][-1]

    for look in truth.seen:
        if look.node in shown and look.hours and not look.kind.cloud:
            assert condition(look.node, max(look.time, SINCE)) == look.condition.replace("reserved", "up")
    assert {condition(node, GAP[0]) for node in shown} == {"unobserved"}
