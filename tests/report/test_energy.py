"""The section on energy, for the cluster of tests/metered.py."""

import math
import random
import re
from datetime import timedelta
from decimal import Decimal

import pytest

from monster.report.sections import energy as section
from monster.report.sections import power
from monster.report.sums import rounded_to_add_up
from monster.store.rollups import roll_up
from tests.harness import moment
from tests.metered import HOUR, PERIOD, metered
from tests.replay import T0, job, node
from tests.report.site import NASTY
from tests.report.test_page import write

WHOLE = ("--from", PERIOD[0].isoformat(), "--to", PERIOD[1].isoformat())
SETTINGS = """
report.currency = "EUR"
[energy]
kwh_rate = 0.2222
pue = 1.5
co2_grams_per_kwh = 400
rack_limit_kw = 2
rack_limits_kw = { A = 1 }
"""


@pytest.fixture(scope="module")
def lab(postgresql_url, tmp_path_factory):
    with metered(postgresql_url, tmp_path_factory.mktemp("metered")) as db:
        yield db


@pytest.fixture
def priced(tmp_path):
    (path := tmp_path / "rates.toml").write_text(SETTINGS)
    return (*WHOLE, "--config", str(path))


def words(page):
    return " ".join(page.text.split())


def test_accounts_idle_and_unknown_make_what_was_measured(report, lab, priced):
    figures = report(lab, *priced)
    energy = figures["energy"]
    assert [each.pop("name") for each in energy["accounts"]] == [NASTY, "beta"]
    lines = [*energy["accounts"], energy["idle"], energy["unknown"], energy["total"]]
    assert lines == [
        pytest.approx({"kwh": kwh, "facility_kwh": 1.5 * kwh, "cost": 0.3333 * kwh, "co2_kg": 0.6 * kwh})
        for kwh in (4, 1.2, 11.8, 4.3, 21.3)
    ]
    assert (energy["source"], energy["coverage"]) == ("bmc", pytest.approx(5 / 6))
    assert (energy["nodes"], energy["nodes_without_readings"]) == (6, ["n6"])
    assert figures["findings"]["Energy"] == (
        "The nodes used at least 21 kWh, which cost 7.10 EUR with cooling, and peaked at 2.3 kW. "
        "Idle hardware burnt 55% of it. Rack A went over its limit."
    )


def test_power_over_time_has_the_mean_and_the_peak(report, lab):
    drawn = report(lab, *WHOLE)["energy"]["power"]
    assert (drawn["mean_kw"], drawn["peak_kw"]) == pytest.approx((21.3 / 12, 2.3))
    means = [step["mean_kw"] for step in drawn["steps"]]
    assert (len(means), means[0], means[11 * 12]) == pytest.approx((144, 1.7, 2.3))


def test_a_rack_has_its_own_limit_or_the_common_one_and_an_unread_node_makes_a_bound(report, lab, priced):
    columns = ("name", "mean_kw", "peak_kw", "lower_bound", "limit_kw", "headroom_kw")
    assert [[rack[name] for name in columns] for rack in report(lab, *priced)["racks"]] == [
        ["A", pytest.approx(1.1), pytest.approx(1.1), False, 1, pytest.approx(-0.1)],
        ["B", pytest.approx(0.675), pytest.approx(1.2), True, 2, pytest.approx(0.8)],
    ]


def test_a_long_period_has_all_its_energy_and_its_recent_racks(report, lab, tmp_path, monkeypatch):
    monkeypatch.setattr(power, "_LONGEST_MONTH", timedelta(hours=3))
    monkeypatch.setattr(power, "_RECENT_SPAN", timedelta(hours=2))
    figures = report(lab, *WHOLE)
    assert figures["energy"]["total"]["kwh"] == pytest.approx(21.3)
    assert {rack["name"]: rack["kwh"] for rack in figures["racks"]} == pytest.approx({"A": 2.2, "B": 2.1})
    assert "Power by rack from 15 Jan 2027 on" in words(write(lab, tmp_path / "report.html", *WHOLE))


def test_the_page_states_its_rates_and_names_stay_text(lab, priced, tmp_path):
    page = write(lab, tmp_path / "report.html", *priced)
    for sentence in (
        "draws 1.5 kWh for each kWh",
        "costs 0.2222 EUR and causes 400 g",
        "no readings of 1 of the 6 nodes: n6.",
        "0.10 over",
        "≤ 0.80",
        "high power +200 W",
        NASTY.replace("\u202e", r"\u202e") + "4.0",
    ):
        assert sentence in words(page)
    assert not {"script", "img"} & set(page.tags)


@pytest.mark.parametrize("shown", [1, 12])
def test_each_column_adds_up_as_it_is_printed(lab, priced, tmp_path, monkeypatch, shown):
    monkeypatch.setattr(section, "_ACCOUNTS_SHOWN", shown)
    write(lab, path := tmp_path / "report.html", *priced)
    table = path.read_text().partition("Whom the energy was for")[2].partition("</table>")[0]
    *lines, total = [re.findall(r"<td>([\d.]+)</td>", row) for row in table.split("<tr")[2:]]
    assert (len(lines), "1 other account" in table) == (4, shown == 1)
    assert (total[0], total[-1]) == ("21.3", "7.10")
    assert [str(sum(map(Decimal, column))) for column in zip(*lines, strict=True)] == total


def test_rounded_amounts_keep_their_sum_and_stay_within_a_cent():
    chance = random.Random(1)
    for _ in range(300):
        amounts = [
            chance.choice((0, 0.004, 0.29, chance.uniform(0, 1e6))) for _ in range(chance.randrange(20))
        ]
        rounded = rounded_to_add_up(amounts, 2)
        assert f"{sum(rounded):.2f}" == f"{sum(amounts):.2f}"
        assert rounded == pytest.approx(amounts, abs=0.01)
        assert not any(after for before, after in zip(amounts, rounded, strict=True) if not before)


def test_without_settings_there_is_no_cost_or_headroom_and_the_page_says_how(report, lab, tmp_path):
    figures = report(lab, *WHOLE)
    assert figures["energy"]["total"] == {
        "kwh": pytest.approx(21.3),
        "facility_kwh": None,
        "cost": None,
        "co2_kg": None,
    }
    assert [(rack["name"], rack["headroom_kw"]) for rack in figures["racks"]] == [("B", None), ("A", None)]
    text = words(write(lab, tmp_path / "report.html", *WHOLE))
    assert "set energy.kwh_rate" in text
    assert "set energy.rack_limit_kw" in text
    assert re.findall(r"\b(?:None|nan|inf)\b", text) == []


def test_a_partition_has_its_jobs_and_its_nodes_and_no_racks(report, lab, tmp_path):
    figures = report(lab, *WHOLE, "--partition", "short")
    energy = figures["energy"]
    assert [(each["name"], each["kwh"]) for each in energy["accounts"]] == [("beta", pytest.approx(1.2))]
    assert (energy["idle"], energy["unknown"], figures["racks"]) == (None, None, None)
    assert (energy["total"]["kwh"], energy["power"]["peak_kw"]) == pytest.approx((1.2, 0.3))
    assert [step["mean_kw"] for step in energy["power"]["steps"]] == pytest.approx([0.3] * 48 + [0] * 96)
    assert (energy["nodes"], energy["nodes_without_readings"]) == (1, [])
    assert (figures["node_peers"]["nodes_compared"], figures["node_peers"]["unusual"]) == (1, [])
    page = write(lab, tmp_path / "report.html", *WHOLE, "--partition", "short")
    assert "only in the report of the whole cluster" in words(page)


def test_a_partition_in_which_no_job_ran_used_nothing(lab, tmp_path):
    flags = ("--from", moment(T0 + 5 * HOUR).isoformat(), "--partition", "short")
    assert "0.00 kWh" in words(write(lab, tmp_path / "report.html", *flags))


def test_nodes_that_stand_out_are_named(report, lab):
    unusual = report(lab, *WHOLE)["node_peers"]["unusual"]
    assert [(each["node"], each["verdict"]) for each in unusual] == [("n1", "high power"), ("n3", "hot CPUs")]


def test_slurms_watts_are_named_as_perhaps_a_part_of_the_node(report, db, slurm, rig, tmp_path):
    rig.restart(interval=HOUR)
    metered_node = node("n1")
    metered_node["energy"]["current_watts"] = {"set": True, "number": 200}
    slurm.show(nodes=[metered_node], jobs=[job(1, {"n1": 8}, start_time=T0)])
    for hour in range(3):
        rig.poll(T0 + hour * HOUR)
    roll_up(rig.writer.session, "lab", math.inf)
    assert report(db)["findings"]["Energy"].startswith("The nodes used at least 0.4 kWh")
    text = words(write(db, tmp_path / "report.html"))
    assert "from Slurm, which may measure only a node's CPUs and memory" in text
    assert "give the mapping a rack column" in text


def test_without_power_the_section_is_one_line(report, site, tmp_path):
    figures = report(site)
    assert (figures["energy"], figures["racks"], figures["node_peers"]) == (None, None, None)
    assert "Energy" not in figures["findings"]
    assert "6Energy Left out: this needs the nodes' power" in words(write(site, tmp_path / "report.html"))
