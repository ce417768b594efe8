"""Installs conda-forge's PostgreSQL in the user's cache, once for all data directories."""

import platform
import shutil
from pathlib import Path

import platformdirs
import structlog

from monster.errors import DatabaseError
from monster.store.embedded.locks import locked
from monster.store.embedded.waiting import Deadline, WaitExpired

DEFAULT_MAJOR = 18
NETWORK_TIMEOUT_SECONDS = 120
INSTALL_SECONDS = 1800

log = structlog.get_logger()


def install_postgresql(major: int) -> Path:
    """Gives the folder of programs, installing them unless an earlier call did."""
    try:
        cache = platformdirs.user_cache_path("monster").absolute()
    except RuntimeError:
        raise DatabaseError(
            f"PostgreSQL {major} is not on this machine, and this user has no home directory for it. "
            "Set XDG_CACHE_HOME, or name a server with --database-url."
        ) from None
    # A cluster's machines share home directories, but not always an architecture.
    prefix = cache / f"postgresql-{major}-{platform.machine()}"
    try:
        prefix.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(prefix.with_suffix(".lock"), Deadline(INSTALL_SECONDS)):
            _install_unless_complete(major, prefix)
    except WaitExpired:
        raise
    except Exception as error:  # py-rattler's errors have no base class of their own.
        raise DatabaseError(
            f"PostgreSQL {major} is not on this machine, and installing it from conda-forge into {prefix} "
            f"failed: {str(error).strip() or 'it took too long'}\n"
            f"Install the package postgresql-{major} (Debian, Ubuntu) or "
            f"postgresql{major}-server (Red Hat), or name a server with --database-url."
        ) from error
    return prefix / "bin"


def _install_unless_complete(major: int, prefix: Path) -> None:
    # The programs have their prefix built in. So they cannot be installed aside and renamed, and a
    # receipt written last must tell a whole installation from a partial or a moved one.
    receipt = prefix / "installed-at"
    if receipt.exists() and receipt.read_bytes() == bytes(prefix):
        return
    log.info("installing PostgreSQL from conda-forge", version=major, folder=str(prefix))
    shutil.rmtree(prefix, ignore_errors=True)
    downloads = prefix / "downloads"
    _download_and_link(major, prefix, downloads)
    shutil.rmtree(downloads)
    receipt.write_bytes(bytes(prefix))


def _download_and_link(major: int, prefix: Path, downloads: Path) -> None:
    import asyncio

    import rattler

    async def solve_and_install() -> None:
        client = rattler.Client(timeout=NETWORK_TIMEOUT_SECONDS)
        packages = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {major}.*"],
            gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            packages, prefix, cache_dir=downloads / "packages", client=client, show_progress=False
        )

    asyncio.run(asyncio.wait_for(solve_and_install(), INSTALL_SECONDS))
