"""What a scenario can say, and reading one from its file."""
