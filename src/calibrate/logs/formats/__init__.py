"""One parser for each format of log."""
