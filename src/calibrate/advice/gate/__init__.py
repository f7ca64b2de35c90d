"""Advice on the gate and the reminder."""
