"""Stores accounting in the same jobs and allocations that polls fill. The rules are in parse/accounting."""
