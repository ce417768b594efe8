"""Defines `monster dashboards`."""

from pathlib import Path

from monster.cli.options import Switch
from monster.errors import MonsterError, SettingsError


def dashboards(folder: Path, /, *, force: Switch = False) -> None:
    """Write the Grafana dashboards, and the files that provision them and their data source.

    Parameters
    ----------
    folder
        Where to put them, such as /etc/grafana/provisioning.
    force
        Replace files that differ.
    """
    from importlib.resources import files

    shipped = Path(str(files("monster") / "config" / "grafana"))
    contents = {
        folder / path.relative_to(shipped): path.read_bytes()
        for path in sorted(shipped.rglob("*"))
        if path.is_file()
    }
    try:
        changed = [
            str(path) for path, content in contents.items() if path.exists() and path.read_bytes() != content
        ]
        if changed and not force:
            raise SettingsError(
                f"nothing was written, because these differ from monster's: {', '.join(changed)}. "
                "Name another folder, or replace them with --force."
            )
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise MonsterError(
            f"cannot write {error.filename or folder}: {error.strerror}. Name another folder."
        ) from None
    print(*contents, sep="\n")
