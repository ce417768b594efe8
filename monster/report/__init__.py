"""The capacity planning report. `sections/__init__.py` lists what it holds."""
