"""Stores what is converted from an old database. The rules are in parse/conversion."""
