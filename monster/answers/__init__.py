"""The typed rows behind each command that reads."""
