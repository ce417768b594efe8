"""The rows of the operator's commands, from a Snapshot or from the history. Nothing here prints."""
