"""Writes results to a file, so that a failure leaves the old file as it was."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from monster.cli.streams import write_utf8
from monster.errors import MonsterError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path at which to write a file or folder. That takes the place of `path` once it is whole."""
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            # A pipe or a terminal.
            yield path
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".monster-") as folder:
            draft = Path(folder) / "draft"
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MonsterError(f"cannot write {path}: {error.strerror or error}") from None


@contextlib.contextmanager
def printing_to(path: Path | None) -> Iterator[None]:
    """Prints in UTF-8 to a file or, for None and -, to standard output."""
    if path is None or str(path) == "-":
        write_utf8()
        yield
        return
    if path.is_dir():
        raise MonsterError(f"cannot write {path}: it is a folder, so name a file in it")
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
        contextlib.redirect_stdout(file),
    ):
        yield
