"""Polls that wait on disk for the database."""

from monster.store.spool.file import SpoolError
from monster.store.spool.spool import Spool

__all__ = ["Spool", "SpoolError"]
