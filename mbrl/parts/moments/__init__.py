"""Gaussian processes, and the moments of what they make of a Gaussian input."""
