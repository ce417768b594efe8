"""The mapping's systems, racks, dates and ports."""

import csv
import io
import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from monster.collect.hosts import Hosts
from monster.errors import SettingsError
from monster.parse.mapping import HostMapping
from monster.records import Alias
from monster.settings import HostRule
from tests.parse.test_mapping import read

RULE = HostRule(match=r"n(\d)", bmc=r"[::1]:900\1")


def dates(*cells, heading="purchased"):
    file = read(f"hostname;bmc;{heading}\n" + "".join(f"n{n};b;{cell}\n" for n, cell in enumerate(cells)))
    days = [alias.purchased and str(alias.purchased) for alias in file.values()]
    assert bool(file.warnings) == (None in days)
    return days


@pytest.mark.parametrize(
    "header",
    [
        "bmc_system,rack,purchased,warranty_end",
        "Redfish System ID,Cabinet,Purchase date,Warranty End",
        "iDRAC system,Rack #,Date of purchase,Warranty Expiration Date,Rack (U),Warranty",
    ],
)
def test_headings(header):
    file = read(f"host,bmc,{header}\nn1,b1,Self,Rack # 4,2024-03-15,2029-03-14 # extended")
    assert file == {"n1": Alias("b1", None, None, "Self", "Rack # 4", date(2024, 3, 15), date(2029, 3, 14))}
    assert file.warnings == ()


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-15", "2024/3/15", "20240315", "2024-03-15 00:00:00", "2024-03-15T10:00:00+01:00"),
        *("15/03/2024", "3/15/24", "3/15/2024 12:00:00 AM", "15.03.2024", "15. 3. 2024", "15-Mar-24"),
        *("15 March 2024", "Mar 15, 2024", "Friday, March 15th, 2024", "15th of March 2024", "2024-Mar-15"),
    ],
)
def test_a_date_that_can_mean_only_one_day(cell):
    assert dates(cell) == ["2024-03-15"]


@pytest.mark.parametrize(
    "cell",
    ["01/02/2024", "15-03-24", "2024", "Mar-24", "2024-03", "3 years", "2024-02-30", "1970-01-01"],
)
def test_any_other_date_is_unknown_and_named(cell):
    file = read(f"hostname,bmc,warranty_end\nn1,b1,{cell}\nn2,b2,{cell}")
    assert file == {"n1": Alias("b1"), "n2": Alias("b2")}
    (warning,) = file.warnings
    assert warning.startswith(f"hosts.csv, line 2 and 1 more: warranty_end is left unknown, since '{cell}'")
    assert warning.endswith("Write it as YYYY-MM-DD.")


def test_a_columns_other_values_or_its_heading_settle_day_and_month():
    assert dates("01/02/2024", "13/02/2024", "2020-01-01")[0] == "2024-02-01"
    assert dates("01/02/2024", "02/13/2024")[0] == "2024-01-02"
    assert dates("01/02/2024", heading="Purchased (DD/MM/YYYY)") == ["2024-02-01"]
    assert dates("01/02/2024", "13/02/2024", "02/13/2024") == [None, "2024-02-13", "2024-02-13"]
    assert dates("01/02/2024", "13.02.2024", "2024/02/13", "13 Feb 2024")[0] is None
    assert dates("01/02/2024", "02/02/2024") == [None, "2024-02-02"]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("rack\nn1,b1,A\nn1,,B\nn1,,A", "line 3: rack .* n1 has 'B' here but 'A' on line 2"),
        ("purchased\nn1,b1,45366", "'45366' is a number. Format the column as dates"),
        ("rack,Rack\nn1,b1,A,B", "line 2: rack .* 'B' here but 'A'"),
        ("rack\nn1,b1\n,,A", "line 3: rack .* 'A' has no hostname"),
        ("rack\nn1,b1,#REF!", "a spreadsheet has replaced a value with '#REF!'"),
        ('rack\nn1,b1,"A\nB"', "control character"),
        ("bmc_system\nn1,b1,[1-2]", r"1 host.* '\[1-2\]' lists 2"),
    ],
)
def test_a_detail_in_doubt_costs_only_itself(text, warning):
    file = read(f"hostname,bmc,{text}")
    assert file == {"n1": Alias("b1")}
    (message,) = file.warnings
    assert re.search(warning, message)


@given(
    st.lists(st.lists(st.text('aJn0123-./:,;[]"# \n\x1b', max_size=12), min_size=5, max_size=5), max_size=4)
)
def test_nothing_in_the_details_changes_a_bmc(rows):
    text = io.StringIO()
    csv.writer(text).writerows(["n1", *(f"{cell}." for cell in cells), "b1"] for cells in rows)
    # A quotation mark before a space and a separator ends a cell.
    if '" ' not in text.getvalue():
        file = read(
            f"hostname,rack,rack,bmc_system,purchased,warranty_end,bmc\nn1,,,,,,b1\n{text.getvalue()}"
        )
        assert {host: alias.bmc for host, alias in file.items()} == {"n1": "b1"}


def test_a_column_full_of_problems_gives_few_warnings():
    file = read("hostname,bmc,purchased\n" + "".join(f"n{n},b,order {n}\n" for n in range(500)))
    assert len(file.warnings) == 11
    assert "from line 12: purchased is left unknown for 490 more" in file.warnings[-1]


@pytest.mark.parametrize(
    "rows",
    [
        "n1;b1;2024-01-01;s3cret",
        "n1 b1 s3cret",
        "n1 b1 s3cret,,,",
        "n1;b1;s3cret,,,",
        'n1,"b1,,s3cret\nn2,b2",,x',
        'n1,b1,"x,s3cret\nn2,b2,",x',
        "n1,b1,s3cret",
        "n1,b1,,x\nn1,s3cret",
        "n1,s3cret[1",
        "n1,b1,,x,s3cret",
    ],
)
def test_no_message_quotes_an_unread_column(rows):
    try:
        messages = read(f"hostname,bmc,purchased,password\n{rows}").warnings
    except SettingsError as error:
        messages = [str(error)]
    assert messages
    assert "s3cret" not in str(messages)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("127.0.0.1:[9001-9002]", ["127.0.0.1:9001", "127.0.0.1:9002"]),
        ("b[1-2]:8443", ["b1:8443", "b2:8443"]),
        ("[::1]:[9001,9003]", ["[::1]:9001", "[::1]:9003"]),
        ("[fd00::[1-2]]:443", ["[fd00::1]:443", "[fd00::2]:443"]),
        ('"[::1]:1, [::1]:2"', ["[::1]:1", "[::1]:2"]),
    ],
)
def test_ports_in_lists(cell, expected):
    assert list(read(f"n[1-2],{cell},{cell}").values()) == [Alias(each, each) for each in expected]


def test_only_different_systems_of_one_bmc_share_a_tag():
    header = "hostname,service_tag,bmc,bmc_system\n"
    assert [alias.bmc_system for alias in read(f"{header}n[1-2],T,c,Node[1-2]").values()] == [
        "Node1",
        "Node2",
    ]
    for row in ("n[1-2],T,c,1", "n[1-2],T,c,", "n[1-2],T,b[1-2],[1-2]"):
        with pytest.raises(SettingsError, match="line 2: n2 has the service tag 'T'"):
            read(header + row)


def test_a_row_of_details_hides_neither_a_rule_nor_another_row():
    assert HostMapping(read("Node,Rack\nn1,A"), [RULE]).resolve({"n1": None}) == {
        "n1": Alias("[::1]:9001", rack="A")
    }
    file = read("hostname,bmc,rack\nn1,,A\nos1,b1,\nn2.a,b2,A\nn2.b,b2,B\nx,,C")
    assert HostMapping(file, [RULE]).resolve({"n1": "os1", "n2": None, "x": None}) == {
        "n1": Alias("b1", rack="A"),
        "n2": Alias("b2"),
        "x": Alias(rack="C"),
    }


def test_the_log_the_mapping_and_the_doctor_each_say_it_once(tmp_path, slurm, command):
    (path := tmp_path / "hosts.csv").write_text("hostname,bmc,purchased\nN[1-2],b[1-2],01/02/2024\n")
    problem = "line 2: purchased is left unknown, since '01/02/2024' may be 2024-01-02 or 2024-02-01."
    with capture_logs() as logged:
        for hosts in (Hosts(path, ()), Hosts(path, ())):
            assert hosts.current().hosts == {"N1": Alias("b1"), "N2": Alias("b2")}
            assert [problem in each for each in hosts.current().warnings] == [True]
    assert [problem in each["problem"] for each in logged] == [True]
    slurm.show()
    assert (
        command("doctor", "--slurm-url", slurm.url, "--hosts", path, "--format", "json").out.count(problem)
        == 1
    )
