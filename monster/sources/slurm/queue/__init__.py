"""Keeps up with the job queue while asking slurmrestd for as little of it as possible."""
