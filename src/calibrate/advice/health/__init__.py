"""Advice on the health check."""
