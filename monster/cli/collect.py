"""`monster collect`."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from monster.cli.options import NO_OPTIONS, Options, Switch


def collect(*, once: Switch = False, interval: int | None = None, options: Options = NO_OPTIONS) -> None:
    """Poll slurmrestd and store the cluster's history.

    Parameters
    ----------
    once
        Poll once, and exit with 1 if that failed.
    interval
        Seconds between polls. Default: 60.
    """
    from monster.collect.collector import Collector
    from monster.collect.poller import Poller
    from monster.store.database import open_database
    from monster.store.writer import Writer

    settings = options.settings(interval=interval)
    poller = Poller(settings)
    with (
        open_database(settings, create=True) as database,
        contextlib.closing(Writer(database, accept_new_nodes=settings.accept_new_nodes)) as writer,
    ):
        writer.connect()
        collector = Collector(poller, writer, settings.database.retention_days)
        if once:
            collector.collect()
            return
        from monster.collect.schedule import run_until

        with stop_signals() as stop:
            run_until(stop, collector)


@contextlib.contextmanager
def stop_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    before = {each: signal.signal(each, lambda *_: stop.set()) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
