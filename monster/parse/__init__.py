"""Turns what Slurm said into a Snapshot. No I/O happens here."""
