"""Decides what becomes of a stored run when a poll lists it again, or no longer does."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from monster.records import VANISHED, Run
from monster.sources.slurm.states import FINAL_JOB_STATES


class RunUpdate(NamedTuple):
    """The run as it is to be stored, and what follows for its allocations and its wait."""

    run: Run
    # They are to be brought up to this sighting.
    goes_on: bool = False
    # They end with the run, whose end Slurm did not give.
    cut_off: bool = False


def after_sighting(before: Run | None, run: Run, now: int) -> RunUpdate:
    """Combines the stored run with a new sighting of it."""
    if run.end_time is None and run.state in ("REQUEUED", "COMPLETING"):
        return _while_requeuing(before, run, now)
    if before is None:
        return RunUpdate(run, goes_on=True)
    if before.dependency != run.dependency and _parts(run.dependency) <= _parts(before.dependency):
        # Slurm drops each part as it is met. Only a new part shows that the dependency was replaced.
        run = replace(run, dependency=before.dependency)
    if before.start_time and before.reservation and not run.reservation:
        # Slurm takes the name off a job when it purges the reservation.
        run = replace(run, reservation=before.reservation)
    if before.start_time and run.end_time and run.resize_time == before.resize_time:
        # A finished job no longer says which GPUs it had.
        run = replace(
            run,
            gpus=before.gpus,
            gpu_models=before.gpu_models,
            gpu_counts=before.gpu_counts,
            shards=before.shards,
        )
    if before.end_time is None or _may_go_on(before) or _ran_longer(before, run):
        return RunUpdate(run, goes_on=True)
    is_outdated = run.end_time is None or (
        before.state in FINAL_JOB_STATES and run.state not in FINAL_JOB_STATES
    )
    return RunUpdate(before if is_outdated else run)


def after_leaving(run: Run, successor: Run | None, last_seen: int) -> Run | None:
    """Ends a run that Slurm no longer lists, or gives None if its ending is known already.

    `successor` is the run that now has its id.
    """
    if run.state in FINAL_JOB_STATES or run.state in ("REQUEUED", "REVOKED"):
        return None
    run = replace(run, flags=())
    if successor is None or not successor.restarts:
        return _with_estimated_end(run, VANISHED, last_seen)
    requeues = successor.restarts - (run.restarts or 0)
    if run.state == "COMPLETING":
        # A job counts its restart as soon as it begins to complete.
        requeues += 1
    if requeues <= 0:
        return _with_estimated_end(run, VANISHED, last_seen)
    # A requeue sets the next run's submit time once the epilog is over.
    return _with_estimated_end(run, "REQUEUED", successor.submit_time if requeues == 1 else last_seen)


def replaces_accounting(stored: Run, run: Run) -> bool:
    """Whether a sighting takes the place of a run that only accounting knew."""
    return not stored.polled and (run.end_time is not None or stored.state not in FINAL_JOB_STATES)


def lacks_polled_end(stored: Run | None) -> bool:
    """Whether no poll has seen this run's end, so that even a late poll has news of it."""
    return stored is None or stored.end_time is None or stored.state == VANISHED or not stored.polled


def is_resize_fragment(stored: Run, run: Run) -> bool:
    """Whether `stored` is accounting's row for what followed a resize of `run`, and not a run of its own."""
    later = run.submit_time < stored.submit_time <= (run.resize_time or 0)
    return later and stored.job_id == run.job_id and not stored.polled


def is_misdated_copy(stored: Run, run: Run) -> bool:
    """Whether `stored` is `run` as MonSter knew it, with a guess at its submit time after a requeue."""
    is_guess = stored.start_estimated and not stored.polled and stored.submit_time != run.submit_time
    return is_guess and (stored.job_id, stored.start_time) == (run.job_id, run.start_time)


def _while_requeuing(before: Run | None, run: Run, now: int) -> RunUpdate:
    """Ends a run that is over, of which Slurm no longer says when it ran."""
    if before and before.end_time is not None:
        return RunUpdate(before)
    known = before if before and before.start_time else run
    known = replace(known, flags=run.flags, restarts=run.restarts)
    return RunUpdate(_with_estimated_end(known, run.state, now), cut_off=True)


def _parts(dependency: str | None) -> set[str]:
    return set(re.findall(r"[^,?]+", dependency or ""))


def _with_estimated_end(run: Run, state: str, end: int) -> Run:
    end = run.end_time or max(end, run.start_time or run.submit_time)
    return replace(run, state=state, end_time=end, estimated=True)


def _may_go_on(run: Run) -> bool:
    """Whether a run's end may prove wrong: it was lost from sight, or waited only on other clusters."""
    return run.state == VANISHED or (run.state == "REVOKED" and run.estimated)


def _ran_longer(before: Run, run: Run) -> bool:
    """Whether a finished run now gives the start, or a later end, that could not be read before."""
    if not before.estimated or before.state != run.state or not (run.start_time and run.end_time):
        return False
    return before.start_time is None or run.end_time > (before.end_time or 0)
