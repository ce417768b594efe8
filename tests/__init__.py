import pytest

pytest.register_assert_rewrite(
    "tests.cli.commanding", "tests.metrics.scraping", "tests.scontrol", "tests.simulated"
)
