"""Renders a report as one HTML file that needs nothing else."""

from collections.abc import Callable

import jinja2
from markupsafe import Markup

from monster.report import formatting
from monster.report.assembly import document
from monster.report.section import Report

TEMPLATES = jinja2.PackageLoader("monster.report")
_FILTERS = ("number", "money", "percent", "duration", "counted", "listed", "day")


def render(report: Report, escape_controls: Callable[[str], str]) -> str:
    """Gives the page. `escape_controls` spells out the characters that would hide or reorder text."""

    def make_visible(value: object) -> object:
        is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
        return escape_controls(str(value)) if is_plain_text else value

    environment = jinja2.Environment(
        loader=TEMPLATES,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=make_visible,
    )
    environment.filters.update({name: getattr(formatting, name) for name in _FILTERS})
    environment.globals.update(report=document(report), formatting=formatting)
    sections = []
    for section in report.sections:
        body = environment.get_template(f"{section.name}.html").render(section.template_values(report))
        sections.append((section, Markup(body)))
    return environment.get_template("report.html").render(sections=sections)
