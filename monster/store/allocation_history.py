"""Turns two sightings of a run into its allocation intervals, at Slurm's own times."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from monster.records import VANISHED, Allocation, Job, Run
from monster.sources.slurm.gres import parse_tres
from monster.store.bulk import Bulk
from monster.store.intervals import Boundary, Intervals

# At this moment the run was suspended (True), resumed (False) or given its present shares (None).
Step = tuple[Boundary, bool | None]


class AllocationHistory:
    def __init__(self, bulk: Bulk, cluster_id: int, node_ids: Mapping[str, int]) -> None:
        self._ids = node_ids
        keys = ["job_id", "submit_time", "node_id"]
        self._intervals = Intervals(bulk, cluster_id, "allocations", keys, Allocation, split=True)
        self._nodes: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for job_id, submit_time, node_id in self._intervals.open:
            self._nodes[job_id, submit_time].append(node_id)

    def follow(self, before: Run | None, job: Job, now: Boundary, last_seen: int) -> None:
        run = job.run
        if run.start_time is None:
            self.release(run, Boundary(now.time, estimated=True))
            return
        if before and "CONFIGURING" in before.flags and before.start_time != run.start_time:
            # Slurm starts a job anew once its nodes have booted, and accounts for it from then.
            for node_id in self._nodes.pop(run.key, ()):
                self._intervals.discard((*run.key, node_id))
        if before and before.resize_time != run.resize_time:
            self._keep_billing(before, run)
        held = self._held(run)
        shares = {self._ids[name]: share for name, share in job.allocations.items()}
        if run.end_time is not None:
            shares = {node_id: _as_last_seen(held.get(node_id), share) for node_id, share in shares.items()}
        suspended = any(share.suspended for share in held.values())
        current = (
            {node_id: shares.get(node_id, share) for node_id, share in held.items()} if suspended else held
        )
        steps = (
            _steps_since(before, suspended, run, now) if before and held else _steps_from_start(before, run)
        )
        for moment, suspend in sorted(steps, key=lambda step: step[0].time):
            if suspend is None:
                current = shares or current
            elif run.end_time is None or moment.time <= run.end_time:
                suspended = suspend
            guessed = suspend is not None and moment.estimated
            self._hold(run, {n: _holding(share, suspended, guessed) for n, share in current.items()}, moment)
        if run.end_time is not None:
            # Slurm dates a suspended job's end back to the suspension, but it held its memory until now.
            overdue = suspended and last_seen > run.end_time and bool(held)
            self.release(run, Boundary(last_seen if overdue else run.end_time, overdue or run.estimated))

    def release(self, run: Run, moment: Boundary) -> None:
        for node_id in self._nodes.pop(run.key, ()):
            key = (*run.key, node_id)
            # A job may start and end within one second.
            self._intervals.set(key, None, moment, keep_empty=self._intervals.open[key][0] == run.start_time)

    def flush(self) -> int | None:
        """Gives the earliest time of which the record changed."""
        self._intervals.flush()
        since, self._intervals.changed_since = self._intervals.changed_since, None
        return since

    def _keep_billing(self, before: Run, run: Run) -> None:
        """What was held before a resize keeps its billing, since the run's own row has only its last."""
        rate = before.billing_per_cpu
        if parse_tres(before.allocated_tres).billing is None or rate == run.billing_per_cpu:
            return
        for node_id, share in self._held(run).items():
            key = (*run.key, node_id)
            self._intervals.set(
                key, replace(share, billing_per_cpu=rate), Boundary(self._intervals.open[key][0])
            )

    def _held(self, run: Run) -> dict[int, Allocation]:
        return {n: self._intervals.open[*run.key, n][1] for n in self._nodes.get(run.key, ())}

    def _hold(self, run: Run, shares: Mapping[int, Allocation], moment: Boundary) -> None:
        for node_id in {*self._nodes[run.key], *shares}:
            self._intervals.set((*run.key, node_id), shares.get(node_id), moment)
        self._nodes[run.key] = list(shares)


def _steps_from_start(before: Run | None, run: Run) -> list[Step]:
    # A run that was given up for lost goes on from where it was closed.
    lost_at = before.end_time if before and before.state == VANISHED and before.start_time else None
    begin = max(run.start_time or 0, lost_at or 0)
    later = _suspensions(None, False, run)
    return [(Boundary(begin), None), *((at._replace(time=max(at.time, begin)), to) for at, to in later)]


def _steps_since(before: Run, was_suspended: bool, run: Run, now: Boundary) -> list[Step]:
    steps = _suspensions(before, was_suspended, run)
    if run.resize_time and run.resize_time != before.resize_time:
        steps.append((Boundary(run.resize_time), None))
    elif run.end_time is None:
        # Should the shares differ all the same, Slurm does not say since when.
        steps.append((Boundary(max(now.time, run.suspend_time or 0), estimated=True), None))
    return steps


def _suspensions(before: Run | None, was_suspended: bool, run: Run) -> list[Step]:
    """Slurm gives only the last suspension or resumption, and how long the job ran before its last pause.

    That dates up to two changes between sightings exactly, and gives more of them the right total.
    """
    since = (before and before.suspend_time) or run.start_time or 0
    ran = run.seconds_before_suspend - (before.seconds_before_suspend if before else 0)
    last = run.suspend_time or since
    is_suspended = run.state == "SUSPENDED" if run.end_time is None else run.end_time <= last
    if last == since and not ran and run.end_time is not None:
        return []
    steps: list[Step] = [(Boundary(last), is_suspended)]
    if since <= (unseen := last - ran if was_suspended else since + ran) < last:
        steps.insert(0, (Boundary(unseen, estimated=is_suspended != was_suspended), not was_suspended))
    return steps


def _holding(share: Allocation, suspended: bool, guessed: bool) -> Allocation:
    if suspended:
        # It keeps its memory and GPUs.
        share = share.while_suspended()
    return replace(share, estimated=True) if guessed else share


def _as_last_seen(seen: Allocation | None, share: Allocation) -> Allocation:
    """A finished job no longer says which GPUs it had."""
    if seen is None:
        return share
    seen = replace(seen, billing_per_cpu=None)
    return replace(seen, cpus=share.cpus, cpu_ids=share.cpu_ids, suspended=False) if seen.suspended else seen
