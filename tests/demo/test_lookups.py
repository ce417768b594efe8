"""/job/{id} and /jobs/state, against /jobs."""

import pytest

from monster.demo.replies import ErrorReply
from tests.demo.scenarios import START, eventful, records


@pytest.fixture(scope="module")
def cluster():
    cluster = eventful(array=0.15, cancel_pending=0.3)
    cluster.advance(START + 1800)
    return cluster


@pytest.fixture(scope="module")
def jobs(cluster):
    return records(cluster, "jobs")


def test_an_id_gives_its_record_or_its_whole_array_or_all_components(cluster, jobs):
    for job in jobs:
        wanted = job["job_id"]
        family = [
            each for each in jobs if wanted in (each["job_id"], each["array_job_id"], each["het_job_id"])
        ]
        found = records(cluster, f"job/{wanted}")
        assert {each["job_id"]: each for each in found} == {each["job_id"]: each for each in family}


def test_a_task_is_found_by_its_arrays_id_and_not_by_its_own(cluster, jobs):
    task = next(job for job in jobs if job["array_job_id"] not in (0, job["job_id"]))
    assert records(cluster, f"job/{task['array_job_id']}_{task['array_task_id']}") == [task]
    with pytest.raises(ErrorReply):
        records(cluster, f"job/{task['job_id']}_{task['array_task_id']}")


@pytest.mark.parametrize(("version", "task_prefix"), [(40, "array_job_id"), (41, "job_id"), (42, "job_id")])
def test_the_state_list_spells_ids_as_each_version_does(cluster, jobs, version, task_prefix):
    states = {entry["job_id"]: entry["state"] for entry in records(cluster, "jobs/state/", version)}
    for job in jobs:
        if job["array_task_id"] is not None:
            assert states.pop(f"{job[task_prefix]}_{job['array_task_id']}") == job["job_state"]
        elif job["array_job_id"] and not job["array_task_string"]:
            assert states.pop(f"{job['job_id']}_*") == ["CANCELLED"]
        elif not job["array_job_id"]:
            suffix = f"+{job['het_job_offset']}" if job["het_job_id"] else ""
            assert states.pop(f"{job['job_id']}{suffix}") == job["job_state"]

    placeholders = {str(job["job_id"]) for job in jobs if job["array_task_string"]}
    assert {spelt.partition("_")[0] for spelt in states} == placeholders
    assert any(job["array_job_id"] and job["job_state"] == ["CANCELLED"] for job in jobs)
    assert len(states) > len(placeholders)
    assert all(state == ["PENDING"] for state in states.values())
