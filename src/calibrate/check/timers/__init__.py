"""What `check` says of a user's own timers."""
