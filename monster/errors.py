"""Defines the failures that a user can act on. Each message names the cause and the remedy."""


class MonsterError(Exception):
    """The work failed."""


class SettingsError(MonsterError):
    """A flag, a setting or a file that one of them names is wrong."""


class SlurmError(MonsterError):
    """slurmrestd gave no usable answer."""


class DatabaseError(MonsterError):
    """The database cannot be reached or used."""
