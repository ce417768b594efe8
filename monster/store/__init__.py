"""Keeps snapshots in PostgreSQL or TimescaleDB."""
