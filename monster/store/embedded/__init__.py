"""A private PostgreSQL in the data directory, for when no database URL is set."""

from monster.store.embedded.server import EmbeddedServer, embedded_server

__all__ = ["EmbeddedServer", "embedded_server"]
