"""Lists array tasks, one row each, with how they ended and what they used."""
