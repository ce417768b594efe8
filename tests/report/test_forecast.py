"""Rolling backtests: every forecast is made from the weeks before it, and held against those after."""

import numpy as np
import pytest

from monster.report.forecasting.forecast import MIN_WEEKS, forecast
from tests.report.kth import read_trace, weekly_cpus

WEEKS = np.arange(104.0)
SHAPES = {
    "flat": lambda random: np.full(len(WEEKS), 100.0),
    "growing": lambda random: 100 + 1.5 * WEEKS,
    "stepped": lambda random: 100.0 + 40 * (random.integers(8, 96) <= WEEKS),
}


def simulated(shape, seed, memory):
    """8% noise, of which a week keeps `memory` from the one before."""
    random, noise = np.random.default_rng(seed), [0]
    for _ in WEEKS:
        noise.append(memory * noise[-1] + random.normal() * np.sqrt(1 - memory**2))
    return SHAPES[shape](random) * (1 + 0.08 * np.array(noise[1:]))


def rolling(series, step):
    """The share of later weeks in the band, and of forecasts that show growth."""
    held, growth = [], []
    for demand in series:
        for known in range(MIN_WEEKS, len(demand), step):
            made, later = forecast(WEEKS[:known], demand[:known]), demand[known : known + 26]
            held.extend((made.low[: len(later)] <= later) & (later <= made.high[: len(later)]))
            growth.append(made.curve.slope > 0)
    return np.mean(held), np.mean(growth)


@pytest.mark.parametrize("memory", [0, 0.4])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_band_holds_what_it_says_and_growth_is_real(shape, memory):
    held, growth = rolling([simulated(shape, seed, memory) for seed in range(100, 116)], step=13)
    assert 0.7 <= held <= 0.9
    assert growth > 0.6 if shape == "growing" else growth <= 0.01


def test_the_band_holds_on_a_real_trace(public):
    held, growth = rolling([weekly_cpus(read_trace(public))], step=1)
    assert 0.7 <= held <= 0.9
    assert growth == 0


def test_a_line_is_carried_on_across_unknown_weeks():
    weeks = np.delete(WEEKS[:30], [7, 8, 20])
    made = forecast(weeks, 50 + 2 * weeks)
    assert made.method == "fit"
    assert made.middle == pytest.approx(50 + 2 * np.arange(30, 56))
    assert made.fit_error == pytest.approx(0, abs=1e-9)


def test_the_last_four_weeks_are_used_where_they_did_better():
    # It rose steeply, and has been levelling off ever since.
    demand = 100 * np.sqrt(WEEKS[:40]) / (1 + np.sqrt(WEEKS[:40]))
    made = forecast(WEEKS[:40], demand)
    assert made.method == "last_four_weeks"
    assert made.last_four_weeks_error < made.fit_error
    assert made.middle == pytest.approx(demand[-4:].mean())


def test_too_little_history_gives_nothing():
    assert forecast(WEEKS[: MIN_WEEKS - 1], WEEKS[: MIN_WEEKS - 1]) is None


@pytest.mark.parametrize("level", [0, 7])
def test_constant_demand_stays(level):
    made = forecast(WEEKS[:20], np.full(20, float(level)))
    assert {*made.low, *made.middle, *made.high} == {level}
