"""make bench [BENCH="live replayed ..."]. docs/performance.md explains each figure."""

import contextlib
import logging
import os
import sys
import tempfile
from pathlib import Path

import structlog

from benchmarks import (
    bmcs,
    commands,
    efficiency,
    energy,
    history,
    importing,
    live,
    metrics,
    queries,
    readings,
    replayed,
    report,
    storage,
    switch,
    usage,
)
from monster.store.embedded import embedded_server
from tests import labs

PARTS = {
    "replayed": replayed.measure,
    "history": history.measure,
    "storage": storage.measure,
    "import": importing.measure,
    "commands": commands.measure,
    "queries": queries.measure,
    "energy": energy.measure,
    "usage": usage.measure,
    "efficiency": efficiency.measure,
    "report": report.measure,
    "metrics": metrics.measure,
    "live": live.measure,
    "bmcs": bmcs.measure,
    "many-bmcs": bmcs.measure_large,
    "readings": readings.measure,
    "switch": switch.measure,
}


def main(names):
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"no such benchmark: {', '.join(unknown)}. There are: {', '.join(PARTS)}")
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        if os.geteuid() == 0:
            server_url = stack.enter_context(labs.timescale())
        else:
            server_url = stack.enter_context(embedded_server(folder, create=True)).url
        for name in names or PARTS:
            print(f"\n{name}")
            for figure in PARTS[name](server_url, folder):
                print(f"  {figure}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
