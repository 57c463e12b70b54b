"""Turns the `scheduler` and `kueue` blocks of a stack into ordinary settings."""
