"""Advice on a user's own timers, and the workload, replays and nesting rules that `check` shares with it."""
