"""Reads the replies of slurmdbd, and judges whether they hold every job."""
