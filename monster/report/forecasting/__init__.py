"""Forecasts weekly demand for each pool of hardware, and works out what to buy."""
