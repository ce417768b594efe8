"""Opens a file of accounting, tells its form, and reads it as a stream. Start at `reader.py`."""
