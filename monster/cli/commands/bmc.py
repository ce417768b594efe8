"""Defines `monster bmc`."""

import signal
from collections.abc import Awaitable
from typing import TypeVar

from cyclopts import App

from monster.cli.options import NO_OPTIONS, Destination, Format, Options, Switch
from monster.errors import MonsterError, SettingsError

bmc = App(name="bmc", help="Try the nodes' BMCs, or find them.")
Result = TypeVar("Result")


@bmc.command
def check(
    *nodes: str,
    trust: Switch = False,
    retry: Switch = False,
    format: Format = "table",
    options: Options = NO_OPTIONS,
) -> None:
    """Try each mapped BMC, and show what it says. Exits with 1 if one fails.

    Parameters
    ----------
    nodes
        Only these nodes, such as 'gpu-[1-8]'.
    trust
        Pin the certificates that are neither verified nor pinned. To replace a pin, name the node.
    retry
        Try a refused password again now. Too many tries lock the account.
    """
    from monster.bmc_tools.check import check_bmcs, choose_targets
    from monster.bmc_tools.visits import Trust
    from monster.cli.bmc_output import print_checked
    from monster.cli.logs import log_to_stderr
    from monster.cli.output import note

    clusters = options.settings().each_cluster()
    log_to_stderr(errors_only=True)
    pinning: Trust = "none" if not trust else "changed" if nodes else "new"
    rows = []
    for settings, targets in choose_targets(clusters, ",".join(nodes) if nodes else None):
        rows += _run(check_bmcs(settings, targets, trust=pinning, retry=retry, tell=note))
    print_checked(rows, format)
    if failed := sum(each.result != "ok" for each in rows):
        raise MonsterError(f"the check failed for {failed:,} of {len(rows):,} nodes")


@bmc.command
def discover(
    *addresses: str,
    trust: Switch = False,
    retry: Switch = False,
    output: Destination = None,
    force: Switch = False,
    options: Options = NO_OPTIONS,
) -> None:
    """Ask the BMCs at some addresses which nodes they belong to, and write a mapping file to review.

    Parameters
    ----------
    addresses
        Such as '10.1.1.[1-40]', 10.1.1.0/24 or bmc-7:8443. No other address is contacted.
    trust
        Pin the certificates that are neither verified nor pinned, and so send the password there.
    retry
        Try a refused password again now. Too many tries lock the account.
    output
        The file to write. Default: standard output.
    force
        Replace that file if it exists.
    """
    from monster.bmc_tools.address_lists import expand_addresses
    from monster.bmc_tools.discover import ask_addresses
    from monster.bmc_tools.matching import Matcher
    from monster.cli.bmc_output import note_discovery, print_mapping
    from monster.cli.destination import printing_to
    from monster.cli.logs import log_to_stderr
    from monster.cli.output import note
    from monster.collect.bmc.targets import mapped_aliases, stored_hostnames
    from monster.collect.hosts import Hosts
    from monster.sources.bmc.errors import BmcError

    settings, *others = options.settings().each_cluster()
    log_to_stderr(errors_only=True)
    if others:
        raise SettingsError("the settings have several clusters: choose one with --cluster")
    wanted = expand_addresses(addresses)
    if output and str(output) != "-" and output.is_file() and not force:
        raise SettingsError(f"{output} exists: name another file, or add --force to replace it")
    if (
        output
        and settings.hosts
        and not settings.hosts.exists()
        and output.resolve() == settings.hosts.resolve()
    ):
        # The settings already name the file that is about to be written.
        settings = settings.model_copy(update={"hosts": None})
    mapping, hostnames = Hosts(settings.hosts, settings.host_rules).current(), stored_hostnames(settings)
    aliases = mapped_aliases(mapping, hostnames) if mapping else {}
    with printing_to(output):
        answers = _run(ask_addresses(settings, wanted, aliases, trust=trust, retry=retry, tell=note))
        services = {address: each for address, each in answers.items() if not isinstance(each, BmcError)}
        failures = {address: each for address, each in answers.items() if isinstance(each, BmcError)}
        failures |= {
            address: BmcError("mapping", "the BMC lists no systems")
            for address, each in services.items()
            if not each.systems
        }
        matches = Matcher(aliases, hostnames).match(services)
        note_discovery(matches, failures)
        if not matches:
            raise MonsterError("no BMC could be read, so no mapping is written")
        print_mapping(matches, failures)
    note(f"Matched {sum(not each.doubt for each in matches):,} of {len(matches):,} systems to nodes.")
    if hostnames is None and any(not (each.doubt or each.is_mapped) for each in matches):
        note("Slurm's nodes are not stored yet, so the host names are as the BMCs give them. Check them.")
    if barred := sum(each.problem not in ("unreachable", "reply", "mapping") for each in failures.values()):
        raise MonsterError(f"the mapping lacks {barred:,} BMC(s), for their certificate or login")


def _run(work: Awaitable[Result]) -> Result:
    """Runs the work so that SIGTERM, like Ctrl-C, lets it log out."""
    import asyncio

    import uvloop

    async def main() -> Result:
        task = asyncio.ensure_future(work)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    usual = signal.getsignal(signal.SIGTERM)
    try:
        return uvloop.run(main())
    except asyncio.CancelledError:
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, usual)
