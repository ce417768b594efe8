"""Merges accounting into the same jobs and allocations that polls fill."""
