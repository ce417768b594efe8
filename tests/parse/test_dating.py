"""Whether polls that lie in the future were dated ahead, or the clocks have stepped back."""

import pytest

from monster.parse.dating import PollsAhead, seconds_dated_ahead

NOW, DAY = 1_800_000_000, 86_400


@pytest.mark.parametrize(
    ("previous", "first", "last", "clock_lead", "expected"),
    [
        pytest.param(-180, DAY - 120, DAY - 60, 0, DAY, id="two polls fit their gap"),
        pytest.param(-70, DAY, DAY + 60, 0, DAY + 69, id="they fit only just"),
        pytest.param(-30, 30, 3600, 0, None, id="a history without a gap"),
        pytest.param(-600, 600, 2 * DAY, 0, None, id="an outage that is too short for them"),
        pytest.param(None, 300, 360, -420, 420, id="first polls, dated by Slurm's clock"),
        pytest.param(None, DAY, DAY, 0, DAY + 60, id="a first poll, far ahead"),
        pytest.param(None, 300, 360, 0, None, id="first polls, a little ahead"),
        pytest.param(None, 900 * DAY, 930 * DAY, -900 * DAY, None, id="a month of history"),
    ],
)
def test_polls_move_back_only_where_they_fit(previous, first, last, clock_lead, expected):
    ahead = PollsAhead(previous and NOW + previous, NOW + first, NOW + last)
    assert seconds_dated_ahead(ahead, NOW, 60, clock_lead) == expected
