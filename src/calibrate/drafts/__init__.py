"""A first tree of timers, guessed from a deployment and its logs."""
