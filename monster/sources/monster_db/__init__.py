"""Reads a database of MonSter or Omnia, the "old database". Nothing here writes to it."""
