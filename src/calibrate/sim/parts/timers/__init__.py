"""Jobs that run through a user's own tree of timers."""
