"""The history of a Slurm cluster, in SQL."""
