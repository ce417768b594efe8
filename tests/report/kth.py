"""The KTH trace, read without any of monster's code."""

import gzip
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

FILE = "algo74-predictsim/KTH-SP2.swf.gz"
ZONE = ZoneInfo("Europe/Stockholm")
_UNIX_START = 843_480_031


class Trace(NamedTuple):
    submit: np.ndarray
    start: np.ndarray
    end: np.ndarray
    cpus: np.ndarray
    user: np.ndarray

    def cpu_seconds(self, since, until):
        """Of each job, within the period."""
        return np.maximum(np.minimum(self.end, until) - np.maximum(self.start, since), 0) * self.cpus


def read_trace(public):
    with gzip.open(public / FILE) as file:
        submit, wait, run, cpus, user = np.loadtxt(file, comments=";", usecols=(1, 2, 3, 4, 11), unpack=True)
    submit = submit + _UNIX_START
    return Trace(submit, submit + wait, submit + wait + run, np.maximum(cpus, 0), user)


def weekly_cpus(trace):
    """The mean CPUs in use in each whole week after the first job ended."""
    mondays = [(datetime(1996, 10, 7, tzinfo=ZONE) + timedelta(weeks=n)).timestamp() for n in range(47)]
    return np.array([trace.cpu_seconds(a, b).sum() / (b - a) for a, b in pairwise(mondays)])
