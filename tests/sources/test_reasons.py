"""Why a job waits or ended, and who ended it. Times are seconds after T0."""

import pytest

from tests.replay import T0, job, pending
from tests.store.test_accounting import row
from tests.store.test_runs import done

LAUNCH_FAILED = "launch failed requeued held"


@pytest.mark.parametrize(
    ("description", "flags", "kind"),
    [
        (LAUNCH_FAILED, [], "held"),
        ("user env retrieval failed requeued held", [], "held"),
        ("job requeued in held state", ["REQUEUE_HOLD"], "held"),
        ("job requeued in special exit state", ["SPECIAL_EXIT"], "held"),
        ("", ["SPECIAL_EXIT"], "held"),
        ("", [], "own"),
    ],
)
def test_a_hold_is_the_users_own_only_if_no_requeue_made_it(db, see, description, flags, kind):
    state = {"job_state": ["PENDING", *flags], "state_reason": "JobHeldUser"}
    see(0, pending(1, state_description=description, **state))
    for view in ("pending_reasons", "cluster_queue", "jobs"):
        assert db.value(f"SELECT reason_kind(reason) FROM {view}") == kind
    assert db.value("SELECT state_description FROM jobs") == (description or None)


def test_a_changing_list_of_unavailable_nodes_rewrites_no_job(db, see):
    def waiting(job_id, nodes, **fields):
        description = f"ReqNodeNotAvail, UnavailableNodes:{nodes}"
        return pending(job_id, state_reason="ReqNodeNotAvail", state_description=description, **fields)

    versions = []
    for at, nodes in ((0, "n1"), (60, "n[1-2]")):
        see(at, waiting(1, nodes), waiting(2, "n1", required_nodes="n1"))
        versions.append(db.column("SELECT xmin::text FROM monster_data.jobs ORDER BY job_id"))
    assert versions[0] == versions[1]
    assert db.column("SELECT state_description FROM jobs ORDER BY job_id") == [
        "ReqNodeNotAvail, UnavailableNodes",
        "ReqNodeNotAvail, UnavailableNodes:n1",
    ]


def test_accounting_keeps_a_description_unless_the_wait_that_it_describes_is_over(db, load, see):
    killed = {"state_reason": "RaisedSignal", "state_description": "RaisedSignal:9(Killed)"}
    stuck = {"state_reason": "JobHeldUser", "state_description": LAUNCH_FAILED}
    failed = [done(1, -9, state="FAILED", **killed), done(2, -T0, state="FAILED", **killed)]
    see(0, *failed, pending(3, **stuck), pending(4, **stuck), job(5, **stuck))
    load(
        row(1, "FAILED", end=-9),
        row(2, "FAILED", end=-9),
        row(3, "CANCELLED", start=None, reason="JobHeldUser"),
        row(4, start=10),
    )
    assert db.rows("SELECT reason, state_description FROM jobs ORDER BY job_id") == [
        *[("RaisedSignal", "RaisedSignal:9(Killed)")] * 2,
        (LAUNCH_FAILED, LAUNCH_FAILED),
        *[(None, None)] * 2,
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([{"cancelled_by": 0}], (0, "root")),
        ([{"cancelled_by": 1001}], (1001, "ann")),
        ([{"cancelled_by": 1002}], (1002, None)),
        ([{"cancelled_by_name": "root"}], (0, "root")),
        ([{"cancelled_by_name": "ann"}], (1001, "ann")),
        ([{"cancelled_by_name": "bo"}], (None, "bo")),
        ([{"cancelled_by_name": "bo"}, {"cancelled_by": 1002}, {}], (1002, "bo")),
        ([{}], (None, None)),
    ],
)
def test_who_cancelled_a_job_is_named_where_that_is_certain(db, load, see, given, expected):
    see(60, done(1, 50, state="CANCELLED", user_id=1001, user_name="ann"))
    for more in given:
        load(row(1, "CANCELLED", more=more))
    assert db.row("SELECT cancelled_by, cancelled_by_name FROM monster_data.jobs") == expected
