"""What the work of each timer needs, and replays of that work."""
