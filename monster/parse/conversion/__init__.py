"""The rules by which the rows of MonSter and Omnia become records."""
