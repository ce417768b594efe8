"""Knows the columns that sacct can print, and reads their values."""
