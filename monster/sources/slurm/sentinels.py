"""The numbers that Slurm writes where it has none. For each width they are NO_VAL and INFINITE."""

SENTINELS_16 = frozenset({2**16 - 2, 2**16 - 1})
SENTINELS_32 = frozenset({2**32 - 2, 2**32 - 1})
SENTINELS_64 = frozenset({2**64 - 2, 2**64 - 1})
# The same, where a version of the API writes them as signed numbers.
SIGNED_SENTINELS = frozenset({-2, -1})
