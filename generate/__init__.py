"""The committed files that are made from code. `python -m generate` writes them anew."""
