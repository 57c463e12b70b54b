"""Turns evaluations into the patch and the outcome."""
