"""Calibrate, simulate and gate the timeouts that keep a fleet of AI agents moving."""
