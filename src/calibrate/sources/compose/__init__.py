"""Compose projects, read as `docker compose config` reads them. tests/conformance holds the two together."""
