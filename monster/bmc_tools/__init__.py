"""The work of `monster bmc`: trying the mapped BMCs, and finding unmapped ones."""
