"""Lists the report's sections. The reading, the JSON, the page, the findings and the notes follow it."""

from monster.report import notes
from monster.report.sections import demand, energy, forecast, hours, purchase, reliability, usage, waste

SECTIONS = (
    hours.SECTION,
    demand.SECTION,
    usage.SECTION,
    waste.SECTION,
    reliability.SECTION,
    energy.SECTION,
    forecast.SECTION,
    purchase.SECTION,
)

# These come first, in this order. Whatever is not named here follows in the order of SECTIONS.
FIRST_PARTS = (demand.RUNS_STARTED, waste.RUNS_ENDED, notes.RUNS_LOADED_LATE)
FIRST_TOPICS = ("Use", "Oversubscribed", "Outlook", "To buy", "Waits", "Unusable", "Users")
FIRST_NOTES = (
    notes.note_unobserved_period,
    forecast.note_unknown_hardware,
    waste.note_unmeasured_waste,
    usage.note_unknown_amounts,
    demand.note_unknown_waits,
    forecast.note_unknown_resources,
    notes.note_pruned_detail,
    notes.note_late_runs,
)
