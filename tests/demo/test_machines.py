"""The hardware of the simulated cluster follows its jobs and its failures."""

import csv
from collections import defaultdict
from datetime import date
from statistics import mean
from types import SimpleNamespace

import pytest

from monster.demo.bmc.sensors import ENERGY, NODE_POWER
from monster.demo.bmc_polls import HOT, HUNGRY, BmcPolls
from monster.demo.cluster import Cluster, Rates
from monster.demo.rates import HOUR

START = 1_740_960_000
END = START + 24 * HOUR
RATES = Rates(job_seconds=2 * HOUR, node_failures=2, outage_seconds=HOUR, load=0.5)


def new_cluster():
    return Cluster(3, start=START, nodes=16, jobs=30, rates=RATES)


@pytest.fixture(scope="module")
def day():
    cluster = new_cluster()
    bmcs, polls, readings = BmcPolls(cluster, END), [], defaultdict(list)
    for now in range(START, END + 1, 60):
        cluster.advance(now)
        polls.append(poll := bmcs.poll(60))
        for sample in poll.samples:
            names = (sensor.name.replace("_", " ") for sensor in poll.sensor_sets[sample.sensor_set])
            readings[sample.node].append(dict(zip(names, sample.values, strict=True)))
    return SimpleNamespace(cluster=cluster, machines=bmcs.machines, polls=polls, readings=readings)


def test_reading_the_machines_does_not_change_what_happens(day):
    unread = new_cluster()
    unread.advance(END)
    assert day.cluster.history.runs == unread.history.runs
    assert day.cluster.history.node_states == unread.history.node_states


def test_a_counter_is_the_integral_of_the_watts(day):
    counted = [series for series in day.readings.values() if ENERGY in series[0]]
    assert len(day.readings) > len(counted) > 10
    for series in counted:
        joules = series[-1][ENERGY] - series[0][ENERGY]
        assert joules == pytest.approx(60 * sum(each[NODE_POWER] for each in series[1:]), rel=0.02)


def test_jobs_that_fill_their_nodes_are_charged_what_the_nodes_draw():
    cluster, rows = (
        Cluster(1, start=START, nodes=8, jobs=20, rates=Rates(exclusive=1, suspend=0, resize=0)),
        [],
    )
    cluster.accounting.on_row = rows.append
    cluster.advance(END)
    again, nodes, checked = Cluster(1, start=START, nodes=8, jobs=20, rates=cluster.rates), {}, 0
    runs = [row for row in rows if row.steps and row.run.node_count == 1 and row.run.start_time > START]
    for now in sorted({time for row in runs for time in (row.run.start_time, row.run.end_time)}):
        again.advance(now)
        nodes[now] = {node.name: (node.joules(now), node.kind.cpus) for node in again.nodes}
    for run, (step,) in ((row.run, row.steps) for row in runs):
        (before, cpus), (after, _) = (nodes[time][run.node_list] for time in (run.start_time, run.end_time))
        if run.cpus == cpus:
            assert step.energy_joules == pytest.approx(after - before, abs=1)
            checked += 1
    assert checked > 20


def test_a_node_that_is_down_is_off_and_often_had_an_event_just_before(day):
    events = [(node, event) for poll in day.polls for node, own in poll.events.items() for event in own]
    outages = [each for each in day.cluster.history.node_states if each.down and each.start_time > START]
    explained = 0
    for outage in outages:
        poll = day.polls[-(-(outage.start_time - START) // 60)]
        if poll.time < (outage.end_time or END + 1):
            causes = [
                event.severity
                for node, event in events
                if node == outage.node and 60 <= outage.start_time - event.time <= 120
            ]
            hardware = poll.hardware[outage.node]
            assert (hardware.power_state, hardware.health == "Critical") == ("Off", "Critical" in causes)
            assert causes or outage.reason != "power supply"
            explained += bool(causes)
    assert 5 < explained < len(outages)


def test_one_node_is_hotter_and_one_draws_more_than_its_peers(day):
    heat, least = {}, {}
    for machine in day.machines:
        if machine.node.kind.prefix == "cpu":
            on = [each for each in day.readings[machine.node.name] if each["CPU1 Temp"] is not None]
            idle = [each for each in on if each[NODE_POWER] < 1.05 * min(one[NODE_POWER] for one in on[::20])]
            heat[machine] = mean(each["CPU1 Temp"] - each["System Board Inlet Temp"] for each in idle)
            least[machine] = min(each[NODE_POWER] for each in on)
    assert heat.pop(day.machines[HOT]) > max(heat.values()) + 8
    assert least.pop(day.machines[HUNGRY]) > 1.1 * max(least.values())


def test_the_mapping_has_racks_and_warranties_of_which_some_have_ended(day):
    rows = list(csv.DictReader(day.cluster.hosts_csv().splitlines()))
    assert {row["rack"] for row in rows} == {"r01", "r02", "r03", "r04"}
    today = date(2025, 3, 3)
    assert all(date.fromisoformat(row["purchased"]) < today for row in rows)
    assert {date.fromisoformat(row["warranty_end"]) < today for row in rows} == {True, False}
