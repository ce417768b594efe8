"""The capacity planning report."""
