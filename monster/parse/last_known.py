"""Fills the fields that a poll could not read with what is stored of the same run, node or partition."""

from collections.abc import Iterable, Set
from typing import TypeVar

from msgspec.structs import replace

from monster.parse.capacity import spare_cpus_of, spare_memory_of, unavailability
from monster.records import (
    GPU_FIELDS,
    SIZE_FIELDS,
    VANISHED,
    Capacity,
    Job,
    Node,
    NodeConfig,
    NodeState,
    Partition,
    Record,
    Reservation,
    Run,
    Snapshot,
)
from monster.sources.slurm import reasons
from monster.sources.slurm.unreadable import PARTITION, RESERVATION, fields_in_doubt

R = TypeVar("R", bound=Record)
N = TypeVar("N", Partition, Reservation)

_REASON_FIELDS = {"reason", "state_description"}
_SUSPENSION_FIELDS = {"suspend_time", "seconds_before_suspend"}
_CAPACITY_INPUTS = {
    "cpus",
    "system_cpus",
    "memory_mib",
    "system_memory_mib",
    "gres",
    "partitions",
    "exclusive",
}


def completed_run(stored: Run | None, job: Job, now: int, last_seen: int) -> Run:
    """Gives the job's run with the stored values in place of those in doubt, as far as they still hold.

    `last_seen` is the time of the poll before. A run with a time that has to be guessed is `estimated`.
    """
    run, doubts = job.run, job.in_doubt
    if stored and stored.polled:
        run = _keep(stored, run, doubts - SIZE_FIELDS - _REASON_FIELDS - {"end_time"})
        run = _keep_reason(stored, _keep_size(stored, run, doubts), doubts)
    elif stored:
        # Accounting's figures are coarser than a poll's, so they only fill the blanks.
        run = _keep(stored, run, _blanks(run, doubts - GPU_FIELDS - {"end_time"}))
    if "start_time" in doubts:
        run = _with_doubtful_start(stored, run)
    if "end_time" in doubts and run.end_time is not None:
        run = _with_doubtful_end(stored, run, now, last_seen)
    if doubts & _SUSPENSION_FIELDS and run.start_time is not None:
        run = _with_doubtful_suspension(stored, run, doubts, now)
    return run


def _keep(stored: R, record: R, names: Iterable[str]) -> R:
    """Takes the named fields from `stored`, where it has such a field and knows its value."""
    known = {name: getattr(stored, name) for name in names if getattr(stored, name, None) is not None}
    return replace(record, **known)


def _blanks(record: Record, names: Set[str]) -> set[str]:
    return {
        name for name in record.__struct_fields__ if name in names and getattr(record, name) in (None, ())
    }


def _keep_size(stored: Run, run: Run, doubts: Set[str]) -> Run:
    """Keeps the stored size, unless the run has started or been resized since."""
    if (stored.start_time is None) != (run.start_time is None) or stored.resize_time != run.resize_time:
        return run
    if stored.node_list is None and run.node_list is not None:
        # It has started, at an unknown time.
        return run
    names = doubts & SIZE_FIELDS
    return _keep(stored, run, names - GPU_FIELDS if stored.gpus is None else names)


def _keep_reason(stored: Run, run: Run, doubts: Set[str]) -> Run:
    """Keeps a reason while the state is the same, and its description while the reason is."""
    if stored.state != run.state:
        return run
    if "reason" in doubts:
        run = replace(run, reason=stored.reason)
    # Some holds are named by their description.
    reason = reasons.reason(run.reason, stored.state_description, run.flags)
    if "state_description" in doubts and reason == stored.reason:
        run = _keep(stored, run, _REASON_FIELDS)
    return run


def _with_doubtful_start(stored: Run | None, run: Run) -> Run:
    if stored and stored.start_time is not None:
        return replace(run, start_estimated=stored.start_estimated)
    known_not_to_have_run = stored and stored.end_time is not None and not stored.estimated
    return run if known_not_to_have_run else replace(run, estimated=True)


def _with_doubtful_end(stored: Run | None, run: Run, now: int, last_seen: int) -> Run:
    """Ends a run at its stored end, or else at its last sighting."""
    if stored and stored.end_time is not None and (stored.start_time or not run.start_time):
        return replace(run, end_time=stored.end_time, estimated=stored.estimated)
    if run.start_time is None:
        return run
    # Slurm lists a finished job for a few minutes, so one that was never seen running has just ended.
    sighting = last_seen if stored and stored.polled and stored.start_time else now
    end = max(sighting, run.start_time, run.suspend_time or 0, run.resize_time or 0)
    return replace(run, end_time=end, estimated=True)


def _with_doubtful_suspension(stored: Run | None, run: Run, doubts: Set[str], now: int) -> Run:
    """Guesses the missing figure of a new suspension or resumption, so that the time run so far stays."""
    before = stored if stored and stored.polled else Run(run.job_id, run.submit_time, "RUNNING")
    was_suspended = before.state == "SUSPENDED"
    since = before.suspend_time or run.start_time or 0
    guess = run
    if "suspend_time" in doubts:
        state_changed = was_suspended != (run.state == "SUSPENDED") and before.state != VANISHED
        if state_changed or run.seconds_before_suspend != before.seconds_before_suspend:
            guess = replace(guess, suspend_time=max(run.end_time or now, since))
    if "seconds_before_suspend" in doubts and guess.suspend_time and not was_suspended:
        ran = max(guess.suspend_time - since, 0)
        guess = replace(guess, seconds_before_suspend=before.seconds_before_suspend + ran)
    guessed_earlier = before.estimated and before.suspend_time is not None
    return replace(guess, estimated=True) if guess != run or guessed_earlier else run


def completed_node(config: NodeConfig, state: NodeState, node: Node) -> Node:
    """Gives the node with the values of its stored config and state in place of those in doubt."""
    new_state = node.state
    # A reason or a reservation goes when the node returns to service.
    if unavailability(state) == unavailability(new_state):
        new_state = _keep(state, new_state, node.in_doubt & {"reason", "reservation"})
    if state.reason == new_state.reason:
        new_state = _keep(state, new_state, node.in_doubt - {"reservation"})
    return replace(node, config=_keep(config, node.config, node.in_doubt), state=new_state)


def completed_capacity(stored: Capacity, state: NodeState, capacity: Capacity, node: Node) -> Capacity:
    """Corrects a capacity that was worked out before `completed_node`. `state` is the stored one."""
    if node.in_doubt.isdisjoint(_CAPACITY_INPUTS):
        return capacity
    capacity = replace(
        capacity,
        spare_cpus=max(spare_cpus_of(node.config, capacity.allocated_cpus) - capacity.reserved_cpus, 0),
        spare_memory_mib=spare_memory_of(node.config, capacity.allocated_memory_mib),
    )
    if "gres" in node.in_doubt:
        capacity = replace(capacity, allocated_gpus=stored.allocated_gpus, spare_gpus=stored.spare_gpus)
    same_amounts = replace(capacity, spare_class=stored.spare_class, cause=stored.cause) == stored
    return stored if same_amounts and state == node.state else capacity


def doubts_of(snapshot: Snapshot, kind: str) -> frozenset[str]:
    """Gives the fields that are in doubt in some partition or reservation. A poll does not say in which."""
    paths = [each.identity or "" for each in snapshot.field_rejections if each.kind == f"{kind} field"]
    return fields_in_doubt(PARTITION if kind == "partition" else RESERVATION, paths)


def completed_blanks(stored: N, record: N, doubts: Set[str]) -> N:
    """Gives the partition or reservation with the stored values in place of the blank ones in doubt."""
    blanks = _blanks(record, doubts)
    if record.nodes and record.nodes != stored.nodes:
        # The counts of cores follow the list of nodes.
        blanks.discard("node_cores")
    return _keep(stored, record, blanks)
