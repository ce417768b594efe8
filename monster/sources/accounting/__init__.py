"""What slurmdbd recorded: its replies, and the files that sacct writes."""
