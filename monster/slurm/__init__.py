"""Talks to slurmrestd. No other package knows what a reply looks like."""
