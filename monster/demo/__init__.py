"""A simulated cluster behind a slurmrestd-shaped server.

It shares no decoding or arithmetic with the collector, so that tests can hold one against the other.
"""
