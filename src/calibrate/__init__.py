"""Calibrate, simulate and check the timeouts that keep a fleet of AI agents moving."""
