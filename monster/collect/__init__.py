"""One poll, and the schedule that repeats it."""
