"""The second stage: the values of a deployment as settings, and as trees of timers."""
