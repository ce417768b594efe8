"""Reads the account tree, associations and QOS from slurmdbd, and licences and settings from slurmctld."""
