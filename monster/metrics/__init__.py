"""Prometheus metrics, made from the last Snapshot."""
