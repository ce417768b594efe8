"""A month's charges on 1,000 nodes and 1,000,000 jobs, beside usage_hours."""

from pathlib import Path

from psycopg.types.json import Jsonb

from benchmarks import energy
from benchmarks.figures import Figure
from benchmarks.queries import timed
from monster.settings import ReportSettings
from monster.store.statements import read_statements
from tests.harness import moment

SQL = read_statements(Path(__file__).parent / "usage.sql")
HOUR, DAY = 3600, 86_400
RATES = ReportSettings(
    cpu_rate="0.02",
    gpu_rate="0.6",
    rates=[{"partition": "p1", "cpu_rate": "0.05"}, {"since": "2027-01-01", "cpu_rate": "0.025"}],
    rates_timezone="UTC",
)


def compare(connection, label, end, *, with_kwh):
    values = {"since": moment(end - 30 * DAY), "until": moment(end), "with_kwh": with_kwh}
    values["prices"] = Jsonb(RATES.price_list())
    # In turn, so that the machine's moods hit both alike.
    rounds = [[timed(connection, SQL[name], values, 1)[0] for name in ("charges", "hours")] for _ in range(7)]
    ours, baseline = map(min, zip(*rounds, strict=True))
    return Figure(f"Charges, 30 days, {label} : usage_hours", ours, baseline, "s", 3, 2)


def figures(connection):
    whole = energy.NOW // HOUR * HOUR
    connection.execute(SQL["add_policy"])
    yield compare(connection, "whole hours", whole, with_kwh=True)
    yield compare(connection, "up to now", energy.NOW, with_kwh=True)
    yield compare(connection, "up to now, without kWh", energy.NOW, with_kwh=False)
    connection.execute(SQL["move_account"])
    yield compare(connection, "whole hours, an account moves", whole, with_kwh=True)


def measure(server_url, _, nodes=1000):
    with energy.filled(server_url, nodes, 30) as (connection, _):
        yield from figures(connection)
