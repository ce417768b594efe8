"""A section is one module, one template and one entry in the list. This file is such a module."""

import jinja2
import pytest
from msgspec import Struct
from psycopg import sql

from monster.report import page, sections
from monster.report.assembly import document
from monster.report.section import Part, Report, ReportHeader, ReportSection
from monster.report.sections.usage import USAGE
from tests.report.site import NASTY
from tests.report.test_page import write

STATEMENT = sql.SQL(
    "SELECT DISTINCT partition AS name FROM monster.partitions WHERE cluster = %(cluster)s ORDER BY 1"
)
TEMPLATE = "<p>{{ label }}: {{ report.names | map(attribute='name') | list | listed }}.</p>"


class Name(Struct):
    name: str


NAMES = Part("names", lambda scope, report: scope.rows(Name, STATEMENT), slow=True)
CPU_DAYS = Part("cpu_days", lambda scope, report: report[USAGE].total.cpu_hours / 24)
SECTION = ReportSection(
    name="toy",
    heading="A toy",
    parts=[NAMES, CPU_DAYS],
    findings={"Toys": lambda report: [f"There are {len(report[NAMES])}."], "Use": lambda report: ["Fine."]},
    notes=[lambda report: ["Broken toys are left out."]],
    template_values=lambda report: {"label": "Partitions"},
)


@pytest.fixture
def add_toy(monkeypatch):
    def add():
        monkeypatch.setattr(sections, "SECTIONS", (*sections.SECTIONS, SECTION))
        templates = jinja2.ChoiceLoader([page.TEMPLATES, jinja2.DictLoader({"toy.html": TEMPLATE})])
        monkeypatch.setattr(page, "TEMPLATES", templates)

    return add


def test_a_listed_section_adds_its_figures_findings_and_notes_to_the_json(report, site, add_toy):
    before = report(site)
    add_toy()
    after = report(site)
    assert list(after) == [*before, "names", "cpu_days"]
    assert {each["name"] for each in after["names"]} == {NASTY, "spare"}
    # March is days 55 to 85.
    assert after["cpu_days"] == sum(20 + 2 * (day // 7) for day in range(55, 86))
    findings = before["findings"] | {"Use": before["findings"]["Use"] + " Fine.", "Toys": "There are 2."}
    assert list(after["findings"].items()) == list(findings.items())
    assert after["left_out"] == [*before["left_out"], "Broken toys are left out."]


def test_a_listed_section_is_numbered_on_the_page_and_names_stay_text(site, tmp_path, add_toy):
    add_toy()
    shown = write(site, tmp_path / "report.html")
    section = shown.text.partition(f"{len(sections.SECTIONS)}A toy")[2]
    assert "Partitions: " in section
    assert NASTY.replace("\u202e", r"\u202e") in section
    assert "There are 2." in shown.text
    assert "Broken toys are left out." in shown.text
    assert not {"script", "img"} & set(shown.tags)


def test_a_part_that_is_not_read_yet_is_an_error_and_no_empty_value():
    with pytest.raises(LookupError, match="'usage' has not been read"):
        CPU_DAYS.read(None, Report(None, []))


def test_a_part_cannot_take_a_key_that_is_in_use():
    header = ReportHeader(**dict.fromkeys(ReportHeader.__struct_fields__))
    part = Part("cluster", lambda scope, report: 1)
    values = {part: 1, sections.notes.RUNS_LOADED_LATE: 0}
    with pytest.raises(ValueError, match="'cluster' twice"):
        document(Report(header, [ReportSection(name="toy", heading="A toy", parts=[part])], values))
