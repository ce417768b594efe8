"""Defines `monster collect`."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from monster.cli.options import NO_OPTIONS, Only, Options, Switch
from monster.errors import MonsterError, SettingsError

if TYPE_CHECKING:
    from monster.collect.collector import Collector


def collect(
    *,
    once: Switch = False,
    interval: int | None = None,
    metrics: str | None = None,
    only: Only = None,
    options: Options = NO_OPTIONS,
) -> None:
    """Poll slurmrestd and the BMCs, and store the cluster's history.

    Parameters
    ----------
    once
        Poll once, and exit with 1 if that failed.
    interval
        Seconds between polls of Slurm, or of the BMCs with --only bmc. Default: 60.
    metrics
        Serve Prometheus metrics at HOST:PORT. A bare PORT is on 127.0.0.1.
    """
    from monster.collect.bmc.targets import NO_ACCOUNT
    from monster.collect.collector import Collector
    from monster.store.database import open_database

    if once and metrics is not None:
        raise SettingsError("--once leaves no time for a scrape: leave it out, or run 'monster metrics'")
    settings = options.settings_to_write(**{"bmc__interval" if only == "bmc" else "interval": interval})
    clusters = [each for each in settings.each_cluster() if only != "bmc" or each.bmc.is_on]
    if not clusters:
        raise SettingsError(NO_ACCOUNT)
    collectors = [Collector(each, only=only) for each in clusters]
    with contextlib.ExitStack() as stack:
        endpoint = None
        if metrics is not None:
            from monster.metrics.server import Endpoint

            # A wrong address is refused before a database is made.
            endpoint = stack.enter_context(Endpoint(metrics))
        database = stack.enter_context(open_database(settings, create=True))
        for collector in collectors:
            stack.callback(collector.close)
            collector.attach(database)
        if endpoint:
            from monster.metrics.exposition import Exporter

            stack.enter_context(endpoint.serving(Exporter(collectors, labelled=bool(settings.clusters)).text))
        if once:
            _poll_each(collectors)
        else:
            from monster.collect.schedule import run_until

            run_until(stack.enter_context(stop_signals()), collectors)


def _poll_each(collectors: list["Collector"]) -> None:
    if len(collectors) == 1:
        collectors[0].once()
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(collectors)) as pool:
        polls = {collector.settings.cluster: pool.submit(collector.once) for collector in collectors}
    if failures := [f"{name}: {poll.exception()}" for name, poll in polls.items() if poll.exception()]:
        raise MonsterError(" ".join(failures))


@contextlib.contextmanager
def stop_signals() -> Iterator[threading.Event]:
    """Gives an event that SIGINT and SIGTERM set, in place of ending the process."""
    stop = threading.Event()
    before = {each: signal.signal(each, lambda *_: stop.set()) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
