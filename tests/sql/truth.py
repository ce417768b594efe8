"""The figures, worked out from the simulator's own record and sharing nothing with the SQL."""

import itertools
from collections import Counter, defaultdict
from types import SimpleNamespace

from monster.demo.hardware import partitions_of
from tests.harness import moment
from tests.replay import T0

INTERVAL = 240
GAP = T0 + 5520, T0 + 6720
POLLS = [time for time in range(T0, T0 + 4 * 3600 + 1201, INTERVAL) if not GAP[0] <= time < GAP[1]]
# On no poll and no hour, and beyond the last hour that is rolled up.
SINCE, UNTIL = T0 + 1111, T0 + 4 * 3600 + 777
PERIOD = moment(SINCE), moment(UNTIL), "demo"


def overlap(start, end, since=SINCE, until=UNTIL):
    """In hours."""
    return max(min(end or until, until) - max(start, since), 0) / 3600


def holds(interval, time):
    return interval.start_time <= time < (interval.end_time or time + 1)


class Truth:
    def __init__(self, cluster):
        self.kinds = {node.name: node.kind for node in cluster.nodes}
        self.runs = {(run.job_id, run.submit_time): run for run in cluster.history.runs}
        self.holdings = cluster.history.holdings
        held, states = defaultdict(list), defaultdict(list)
        for holding in self.holdings:
            held[holding.node].append(holding)
        for state in cluster.history.node_states:
            states[state.node].append(state)
        self.seen = [
            self._look(name, time, held[name], states[name]) for name in self.kinds for time in POLLS
        ]

    def _look(self, name, time, holdings, states):
        """One node at one poll."""
        (state,) = (each for each in states if holds(each, time))
        held = [each for each in holdings if holds(each, time)]
        if state.maintenance:
            condition = "maintenance"
        elif state.down or state.drain:
            condition = "draining" if held else "down"
        else:
            condition = "reserved" if state.reserved else "up"
        return SimpleNamespace(
            node=name,
            kind=self.kinds[name],
            partitions=partitions_of(self.kinds[name]),
            time=time,
            hours=overlap(time, time + INTERVAL),
            condition=condition,
            reason=state.reason,
            **{
                size: sum(getattr(each, size) for each in held)
                for size in ("cpus", "memory_mib", "gpus", "shards")
            },
        )

    def run_of(self, holding):
        return self.runs[holding.job_id, holding.submit_time]

    def used(self, amount, key, since=SINCE, until=UNTIL):
        hours = Counter()
        for held in self.holdings:
            share = overlap(held.start_time, held.end_time, since, until)
            hours[key(self.run_of(held))] += share * (
                self.cards(held) if amount == "cards" else getattr(held, amount)
            )
        return +hours

    def cards(self, held):
        """Whole GPUs, and shards as their part of one."""
        return held.gpus + (held.shards and held.shards / self.kinds[held.node].shards_per_gpu)

    def outages(self):
        """Each as the polls saw it, with the jobs that it killed."""
        for name, looks in itertools.groupby(self.seen, lambda look: look.node):
            for _, stretch in itertools.groupby(
                looks, lambda look: look.condition in ("down", "maintenance")
            ):
                if not (out := [look for look in stretch if look.condition == "down"]):
                    continue
                after = dict(itertools.pairwise(POLLS))
                before = max((time for time in POLLS if time < out[0].time), default=None)
                killed = (
                    held.job_id
                    for held in self.holdings
                    if held.node == name
                    and self.run_of(held).state == "NODE_FAIL"
                    and before
                    and before <= held.end_time <= out[0].time
                )
                yield SimpleNamespace(
                    node=name,
                    start=out[0].time,
                    end=after.get(out[-1].time),
                    hours=sum(look.hours for look in out),
                    length=len(out) * INTERVAL / 3600,
                    reason=out[-1].reason,
                    job_ids=sorted(killed),
                )
