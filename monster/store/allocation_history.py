"""Turns two sightings of a run into its allocation intervals, at Slurm's own times."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from monster.records import VANISHED, Allocation, Job, Run
from monster.store.bulk import Bulk
from monster.store.intervals import Intervals, Moment


class AllocationHistory:
    def __init__(self, bulk: Bulk, cluster_id: int, node_ids: Mapping[str, int]) -> None:
        self._ids = node_ids
        keys = ["job_id", "submit_time", "node_id"]
        self._intervals = Intervals(bulk, cluster_id, "allocations", keys, Allocation, split=True)
        self._nodes: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for job_id, submit_time, node_id in self._intervals.open:
            self._nodes[job_id, submit_time].append(node_id)

    def follow(self, before: Run | None, job: Job, now: Moment, last_seen: int) -> None:
        run = job.run
        if run.start_time is None:
            self.release(run, Moment(now.time, estimated=True))
            return
        held = self._held(run)
        if before and held and before.start_time != run.start_time:
            # Slurm starts a job anew once its nodes have booted, and accounts for it from then.
            for node_id in held:
                self._intervals.discard((*run.key, node_id))
            del self._nodes[run.key]
            before, held = None, {}
        shares = {self._ids[name]: share for name, share in job.allocations.items()}
        if run.end_time is not None:
            shares = {node_id: _with_gpus_of(held.get(node_id), share) for node_id, share in shares.items()}
        if before and held:
            suspended = any(share.suspended for share in held.values())
            changes = suspensions(before, suspended, run)
            earlier = {n: shares.get(n, share) if suspended else share for n, share in held.items()}
            if run.resize_time and run.resize_time != before.resize_time:
                reshared: Moment | None = Moment(run.resize_time)
            else:
                reshared = Moment(now.time, estimated=True) if run.end_time is None else None
        else:
            # One that was given up for lost goes on from where it was closed.
            lost_at = before.end_time if before and before.state == VANISHED and before.start_time else None
            begin = max(run.start_time, lost_at or 0)
            changes = [(max(time, begin), paused) for time, paused in suspensions(None, False, run)]
            suspended, earlier, reshared = False, shares, Moment(begin)
        steps: list[tuple[Moment, bool | None]] = [(Moment(time), paused) for time, paused in changes]
        if reshared:
            steps.insert(0, (reshared, None))
        for moment, paused in sorted(steps, key=lambda step: step[0].time):
            if run.end_time is not None and moment.time > run.end_time and paused is not None:
                continue
            if paused is None:
                earlier = shares or earlier
            else:
                suspended = paused
            self._hold(
                run, {n: _paused(share) if suspended else share for n, share in earlier.items()}, moment
            )
        if run.end_time is not None:
            # Slurm dates a suspended job's end back to the suspension, but it held its memory until now.
            overdue = suspended and last_seen > run.end_time and bool(held)
            self.release(run, Moment(last_seen if overdue else run.end_time, overdue or run.estimated))

    def release(self, run: Run, moment: Moment) -> None:
        for node_id in self._nodes.pop(run.key, ()):
            key = (*run.key, node_id)
            # A job may start and end within one second.
            self._intervals.set(key, None, moment, keep_empty=self._intervals.open[key][0] == run.start_time)

    def flush(self) -> None:
        self._intervals.flush()

    def _held(self, run: Run) -> dict[int, Allocation]:
        return {n: self._intervals.open[*run.key, n][1] for n in self._nodes.get(run.key, ())}

    def _hold(self, run: Run, shares: Mapping[int, Allocation], moment: Moment) -> None:
        for node_id in {*self._nodes[run.key], *shares}:
            self._intervals.set((*run.key, node_id), shares.get(node_id), moment)
        self._nodes[run.key] = list(shares)


def suspensions(before: Run | None, was_suspended: bool, run: Run) -> list[tuple[int, bool]]:
    """When the run was suspended (True) or resumed since it was last seen.

    Slurm gives only the last such time, and how long the job had run by its last suspension. That
    places one unseen cycle exactly, and gives several the right total.
    """
    assert run.start_time is not None
    since = (before and before.suspend_time) or run.start_time
    ran = run.seconds_before_suspend - (before.seconds_before_suspend if before else 0)
    last = run.suspend_time or since
    if run.end_time is None:
        is_suspended = run.state == "SUSPENDED"
    elif last == since and not ran:
        return []
    else:
        is_suspended = ran > 0 if was_suspended else since + ran >= last
    unseen_time = last - ran if was_suspended else since + ran
    unseen = [(unseen_time, not was_suspended)] if since <= unseen_time < last else []
    return [*unseen, (last, is_suspended)]


def _paused(share: Allocation) -> Allocation:
    """A suspended job keeps its memory and GPUs."""
    return replace(share, cpus=0, cpu_ids=None, suspended=True)


def _with_gpus_of(seen: Allocation | None, share: Allocation) -> Allocation:
    """A finished job no longer says which GPUs it had."""
    if seen is None:
        return share
    return replace(seen, cpus=share.cpus, cpu_ids=share.cpu_ids, suspended=False) if seen.suspended else seen
