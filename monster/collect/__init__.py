"""Polls each source on its schedule, and gets every poll into the database."""
