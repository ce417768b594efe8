"""Defines `monster metrics`."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from monster.cli.options import NO_OPTIONS, Options, Switch
from monster.cli.text import escape_controls
from monster.errors import MonsterError

if TYPE_CHECKING:
    from monster.metrics.family import Family
    from monster.records import SharesPoll, Snapshot
    from monster.settings import Settings


def metrics(*, demo: Switch = False, options: Options = NO_OPTIONS) -> None:
    """Poll slurmrestd once and print Prometheus metrics. Needs no database.

    Parameters
    ----------
    demo
        Poll a simulated cluster.
    """
    from concurrent.futures import ThreadPoolExecutor

    from monster.metrics.exposition import render

    with contextlib.ExitStack() as stack:
        settings = stack.enter_context(_simulated(options)) if demo else options.settings()
        clusters = settings.each_cluster()
        pool = stack.enter_context(ThreadPoolExecutor(len(clusters)))
        names = [each.cluster if settings.clusters else None for each in clusters]
        polls = dict(zip(names, pool.map(_poll, clusters), strict=True))
    families = {name: map(_for_terminal, _families(*poll)) for name, poll in polls.items()}
    sys.stdout.buffer.write(render(families))
    errors = {name: snapshot.error for name, (snapshot, _) in polls.items() if snapshot.error}
    if errors:
        raise MonsterError(" ".join(f"{name}: {error}" if name else error for name, error in errors.items()))


def _poll(settings: "Settings") -> tuple["Snapshot", "SharesPoll | None"]:
    import structlog

    from monster.collect.polled.shares import SharesSource
    from monster.collect.poller import Poller
    from monster.collect.polling import NothingToRead

    if settings.bmc.is_on:
        structlog.get_logger().info("the BMCs are not asked: 'monster collect --metrics' serves their series")
    with contextlib.closing(Poller(settings.without_mapping())) as poller:
        snapshot = poller.poll()
    shares = None
    if snapshot.nodes is not None:
        with (
            contextlib.closing(SharesSource(settings, time.time)) as source,
            contextlib.suppress(NothingToRead),
        ):
            shares = source.poll()
    if shares and shares.error:
        structlog.get_logger().warning("fair shares are missing", error=shares.error)
    return snapshot, shares


def _families(snapshot: "Snapshot", shares: "SharesPoll | None") -> Iterator["Family"]:
    from monster.metrics.exposition import cluster_families
    from monster.metrics.health import poll_families
    from monster.metrics.readings import Readings, power_families
    from monster.metrics.scheduler import share_families

    yield from poll_families(snapshot, None if snapshot.error else snapshot.time, up=not snapshot.error)
    yield from cluster_families(snapshot)
    yield from share_families(shares.accounts if shares else None)
    yield from power_families(snapshot, Readings(), snapshot.time)


def _for_terminal(family: "Family") -> "Family":
    """Escapes control characters in labels. Where accounts are not enforced, a user can type any name."""
    return family._replace(
        series={tuple(map(escape_controls, key)): value for key, value in family.series.items()}
    )


@contextlib.contextmanager
def _simulated(options: Options) -> Iterator["Settings"]:
    from monster.demo.cluster import Cluster
    from monster.demo.server import serve
    from monster.settings import SlurmSettings

    settings = options.demo_settings()
    with serve(Cluster(start=int(time.time()), record=False)) as server:
        yield settings.model_copy(update={"slurm": SlurmSettings(url=server.url, token_variable="")})
