"""Agents in terminals, the humans who look in on them, and the bus that brings their tasks."""
