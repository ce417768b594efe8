"""Reads what slurmdbd recorded: the files that sacct writes, and slurmdbd's own replies.

A file goes through `file/`, which tells its form, `columns/`, which knows sacct's columns and their values,
and `rows/`, which cuts its text into rows. Replies go through `slurmdbd/`. Both give the values of
`job_rows.py`, of which `runs/` makes records.
"""
