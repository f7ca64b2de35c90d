"""The rules for a user's own timers."""
