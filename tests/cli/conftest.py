from typing import NamedTuple

import pytest

from monster.cli.app import run


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Runs `monster` in this process."""

    def call(*arguments):
        capsys.readouterr()
        return Done(run([str(each) for each in arguments]), *capsys.readouterr())

    return call
