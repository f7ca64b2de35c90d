"""Tasks over NATS."""
