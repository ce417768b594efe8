"""Turns the rows of an old database's BMCs into readings, without the old collector's faults."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from monster.parse.conversion.sensors import node_power_rank, of_word
from monster.records.bmcs import OldSensor
from monster.records.old_readings import Floats, Integers, Mask, Readings
from monster.sources.bmc.meters import RANGES
from monster.sources.bmc.shapes import names_a_part

NO_VALUE = "without a value"
MISSING = "0 for a missing reading"
ERROR_CODE = "an error code"
DUPLICATE = "a duplicate"

# By the name of the table, and by the reason.
LeftOut = Counter[tuple[str, str]]
# The readings of one sensor: their moments and their values.
SensorValues = tuple[OldSensor, Integers, Floats]

_WORD = re.compile(r"[A-Za-z][A-Za-z _/.-]{0,39}")
_MAX_WORDS = 32
_INT_MAX = 2**31 - 1
# A float holds no larger whole number exactly, and no counter gets this far.
_LARGEST = 2**53


def parse_texts(
    sensor: OldSensor, moments: Integers, texts: list[str], left_out: LeftOut
) -> Iterator[SensorValues]:
    """Gives the numbers among some texts, and a series for each word. Any other text is left out."""
    try:
        numbers = np.array(texts, np.float64)
    except ValueError:
        pass
    else:
        yield sensor, moments, numbers
        return
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    which = np.array([places[text] for text in texts])
    parsed = [_number(text) for text in places]
    is_number = np.array([each is not None for each in parsed])[which]
    yield sensor, moments[is_number], np.array(parsed, np.float64)[which[is_number]]
    words = [
        text for text, number in zip(places, parsed, strict=True) if number is None and _WORD.fullmatch(text)
    ]
    unread = len(texts) - int(is_number.sum())
    for word in words[:_MAX_WORDS]:
        own = moments[which == places[word]]
        unread -= len(own)
        yield of_word(sensor, word), own, np.ones(len(own))
    left_out[sensor.origin, f"free text of {sensor.metric}"] += unread


def _number(text: str) -> float | None:
    try:
        return float(text.strip() or "nan")
    except ValueError:
        return None


def clean(series: Iterable[SensorValues], left_out: LeftOut) -> Readings:
    """Keeps the true readings, each once."""
    sensors: list[OldSensor] = []
    all_moments, all_values = [np.empty(0, np.int64)], [np.empty(0)]
    # In a fixed order, so that the same sensors always make the same set.
    for sensor, moments, values in sorted(series, key=lambda each: (each[0].origin, repr(each[0]))):
        is_true = np.ones(len(values), bool)
        for reason, is_fault in _faults(sensor, values):
            left_out[sensor.origin, reason] += int(np.count_nonzero(is_fault & is_true))
            is_true &= ~is_fault
        if not is_true.all():
            moments, values = moments[is_true], values[is_true]
        left_out[sensor.origin, DUPLICATE] += len(values)
        for own_moments, own_values in _namesakes(moments, values):
            left_out[sensor.origin, DUPLICATE] -= len(own_values)
            sensors.append(sensor)
            all_moments.append(own_moments)
            all_values.append(own_values)
    places = np.repeat(np.arange(len(sensors)), [len(each) for each in all_values[1:]])
    return Readings(sensors, places, np.concatenate(all_moments), np.concatenate(all_values))


def _faults(sensor: OldSensor, values: Floats) -> Iterator[tuple[str, Mask]]:
    yield NO_VALUE, np.isnan(values)
    low, high = RANGES.get(sensor.kind, (-_LARGEST, _LARGEST))
    if sensor.unit == "mW":
        high *= 1000
    is_code = (values < low) | (values > high)
    yield ERROR_CODE, is_code if sensor.kind == "other" else is_code | (values == _INT_MAX)
    # A fan can stand still, and a part can be off. A node that answers draws something.
    if sensor.metric is None:
        cannot_be_zero = sensor.kind == "temperature" or (
            sensor.kind == "power" and not names_a_part(sensor.name)
        )
    else:
        cannot_be_zero = node_power_rank(sensor) is not None
    if cannot_be_zero:
        yield MISSING, values == 0


def _namesakes(moments: Integers, values: Floats) -> Iterator[tuple[Integers, Floats]]:
    """Drops repeated rows. Other values at the same moment are of further sensors with that name."""
    while len(moments):
        if np.diff(np.sort(moments)).all():
            yield moments, values
            return
        distinct, first, which = np.unique(moments, return_index=True, return_inverse=True)
        yield distinct, values[first]
        differs = values != values[first][which]
        moments, values = moments[differs], values[differs]
