"""What lies beyond the history is unknown, and blame for stranded GPUs adds up."""

import pytest

from tests.harness import moment
from tests.replay import T0, job, node


def test_nothing_is_said_of_the_time_after_the_last_poll(db, slurm, rig):
    slurm.show(jobs=[job(1, start_time=T0)])
    for minute in range(3):
        rig.poll(T0 + 60 * minute)
    assert (
        db.value("SELECT running_cpus FROM demand(%s, %s, unit => 'day')", moment(T0), moment(T0 + 3600)) == 2
    )
    asked = [
        db.rows("SELECT job_id FROM who_was_on('n1', %s)", moment(T0 + later)) for later in (150, 86_400)
    ]
    assert asked == [[(1,)], []]


def test_stranded_hours_are_all_blamed_when_a_job_ends_between_polls(db, slurm, rig):
    slurm.show(nodes=[node("n1", gres="gpu:2", state=["ALLOCATED"], alloc_cpus=8)], jobs=[job(1, {"n1": 8})])
    rig.poll(T0)
    ended = job(1, {"n1": 8}, job_state=["COMPLETED"], end_time=T0 + 10)
    slurm.show(nodes=[node("n1", gres="gpu:2")], jobs=[ended])
    rig.poll(T0 + 60)
    blamed = db.value("SELECT gpu_hours FROM stranded_gpus(%s, %s)", moment(T0), moment(T0 + 60))
    assert blamed == pytest.approx(2 / 60)
