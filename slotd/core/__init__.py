"""The scheduling rules: synchronous, with no I/O and no clock."""
