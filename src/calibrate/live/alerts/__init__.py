"""Getting alerts to a human."""
