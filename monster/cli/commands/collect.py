"""`monster collect`."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from monster.cli.options import NO_OPTIONS, Options, Switch
from monster.errors import MonsterError

if TYPE_CHECKING:
    from monster.collect.collector import Collector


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
    from monster.store.database import open_database

    settings = options.settings(interval=interval)
    collectors = [Collector(each) for each in settings.each_cluster()]
    with open_database(settings, create=True) as database, contextlib.ExitStack() as stack:
        for collector in collectors:
            collector.attach(database)
            stack.callback(collector.close)
        if once:
            _poll_each(collectors)
        else:
            from monster.collect.schedule import run_until

            run_until(stack.enter_context(stop_signals()), collectors)


def _poll_each(collectors: list["Collector"]) -> None:
    if len(collectors) == 1:
        return collectors[0].once()
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(collectors)) as pool:
        polls = {collector.settings.cluster: pool.submit(collector.once) for collector in collectors}
    if failures := [f"{name}: {poll.exception()}" for name, poll in polls.items() if poll.exception()]:
        raise MonsterError(" ".join(failures))
    return None


@contextlib.contextmanager
def stop_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    before = {each: signal.signal(each, lambda *_: stop.set()) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
