"""The parts that a simulated world can have."""
