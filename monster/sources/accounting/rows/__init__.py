"""Cuts the lines of sacct's text into rows, and the rows into one cell for each column."""
