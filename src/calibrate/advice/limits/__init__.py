"""Advice on deadlines and other upper limits."""
