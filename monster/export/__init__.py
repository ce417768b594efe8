"""Streams a view's rows out of the database."""
