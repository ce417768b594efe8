"""The questions of docs/queries.md on energy and hardware, for the cluster of tests/metered.py."""

from datetime import date
from decimal import Decimal

import pytest

from tests.harness import moment
from tests.metered import HOUR, PERIOD, metered
from tests.replay import T0
from tests.report.site import NASTY
from tests.sql.questions import questions

YEAR = "extract(year FROM purchased)"
# What release 0.1 showed for one job's energy.
OF_RELEASE_0_1 = """
SELECT submit_time, sum(watts * a.cpus / n.cpus * extract(epoch FROM end_time - start_time)) / 3.6e6 AS kwh
FROM allocations a JOIN nodes n USING (cluster, node),
LATERAL (SELECT avg(power_watts) AS watts FROM node_samples s
         WHERE (s.cluster, s.node) = (a.cluster, a.node) AND time >= start_time AND time < end_time) p
WHERE job_id = 8 GROUP BY 1
"""


@pytest.fixture(scope="module")
def db(postgresql_url, tmp_path_factory):
    with metered(postgresql_url, tmp_path_factory.mktemp("metered")) as db:
        yield db


def query(number, place=0, job=8):
    values = {"moment": moment(T0 + 21 * HOUR // 2), "node": "n5", "name": "b5", "job": job}
    return questions(since=PERIOD[0], until=PERIOD[1], **values)[number][place]


def answer(db, statement, columns):
    def plain(value):
        return round(float(value), 5) if isinstance(value, float | Decimal) else value

    return [tuple(plain(getattr(row, name)) for name in columns.split()) for row in db.rows(statement)]


ANSWERS = {
    (22, 0, "kind account kwh"): [
        ("idle", None, 11.8),
        ("unknown", None, 4.3),
        ("job", NASTY, 4),
        ("job", "beta", 1.2),
        ("measured", None, 21.3),
    ],
    (22, 1, "kwh mean_watts coverage source accounted_kwh"): [(1.2, 300, 1, "bmc", None)],
    (25, 0, "job_id kwh cost"): [(7, 4, 1), (8, 1.2, 0.3)],
    (27, 0, "rack nodes mean_kw peak_kw coverage"): [("B", 3, 0.675, 1.2, 0.66667), ("A", 3, 1.1, 1.1, 1)],
    (28, 0, "grouped_by nodes nodes_read kwh watts_per_node"): [
        (2019, 2, 2, 9.6, 400),
        (2024, 3, 3, 11.7, 325),
        (None, 1, 0, None, None),
    ],
    (28, 1, "grouped_by nodes outages availability"): [(2019, 2, 1, 0.9), (2024, 3, 0, 1), (None, 1, 0, 1)],
    (29, 0, "node warranty_end"): [("n1", date(2022, 2, 28)), ("n2", date(2024, 4, 30)), ("n6", None)],
    (30, 0, "node time message after_end"): [("n2", moment(T0 + 4 * HOUR - 60), "DIMM A1 failed", False)],
    (30, 1, "node"): [],
    (32, 0, "node verdict excess_watts excess_cpu_celsius"): [
        ("n1", "high power", 200, 0),
        ("n3", "hot CPUs", 0, 12),
    ],
    (33, 0, "sensor lowest mean highest"): [
        ("Power", 300, 600, 900),
        ("cpu", 50, 50, 50),
        ("gpu", None, None, None),
        ("inlet", 20, 20, 20),
    ],
    (33, 1, "mean_watts peak_watts"): [(300, 300)] * 10 + [(600, 900), (900, 900)],
    (34, 0, "bios_version nodes first_nodes"): [("1.0", 4, ["n1", "n2", "n3", "n5"]), ("2.0", 1, ["n4"])],
    (35, 0, "node bmc problem since last_good_time"): [("n6", "b6", "unreachable", PERIOD[0], None)],
    (35, 1, "node times"): [("n6", 1)],
}


@pytest.mark.parametrize(("number", "place", "columns"), ANSWERS)
def test_a_question_gets_the_answer_that_is_worked_out_by_hand(db, number, place, columns):
    assert answer(db, query(number, place), columns) == ANSWERS[number, place, columns]


def test_idle_energy_is_given_for_the_cluster_and_then_by_node(db):
    cluster, *nodes = answer(db, query(26), "node idle_kwh")
    assert cluster == (None, 11.8)
    assert dict(nodes) == {"n1": 1, "n2": 1.8, "n3": 3, "n4": 3, "n5": 3, "n6": None}


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("rack", [("A", 13.2, 1), ("B", 8.1, 0)]),
        (
            "warranty_end",
            [
                (date(2022, 2, 28), 6, 0),
                (date(2024, 4, 30), 3.6, 1),
                (date(2098, 12, 31), 11.7, 0),
                (None, None, 0),
            ],
        ),
    ],
)
def test_energy_and_failures_group_by_the_other_columns_of_the_mapping(db, column, expected):
    energy = answer(db, query(28, 0).replace(YEAR, column), "grouped_by kwh")
    failures = answer(db, query(28, 1).replace(YEAR, column), "outages")
    assert [used + failed for used, failed in zip(energy, failures, strict=True)] == expected


def test_a_job_on_a_healthy_node_has_no_events(db):
    assert db.rows(query(30, job=7)) == []


def test_a_node_whose_bmc_failed_under_a_job_is_not_cleared(db):
    failing = (
        "(SELECT cluster, 'n2' AS node, start_time, end_time, error FROM bmc_states WHERE node = 'n6') s"
    )
    assert answer(db, query(30, 1).replace("bmc_states s", failing), "node error") == [("n2", "no answer")]


def test_a_ticket_has_the_machine_and_its_events(db):
    (ticket,) = db.rows(query(31))
    assert ticket[1:7] == ("n2", "TAG1", "R750", "1.0", "6.0", date(2024, 4, 30))
    assert ticket.hardware_events.endswith("Critical: DIMM A1 failed")


def test_the_query_of_release_0_1_for_a_jobs_energy_still_runs(db):
    assert answer(db, OF_RELEASE_0_1, "submit_time") == [(moment(T0 - 100),)]
