"""Polls a fleet of BMCs, in a process of its own."""
