"""Holds the rules that turn what the sources say into history. No I/O happens here."""
