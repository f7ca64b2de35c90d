"""A recorded run, simulated or live: its codec, metrics and invariants."""
