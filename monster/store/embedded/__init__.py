"""A private PostgreSQL in the data directory, for when no database URL is set."""

from monster.store.embedded.server import EmbeddedServer, check_can_create, database_exists, embedded_server
from monster.store.embedded.waiting import WaitExpired

__all__ = ["EmbeddedServer", "WaitExpired", "check_can_create", "database_exists", "embedded_server"]
