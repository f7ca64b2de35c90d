"""The first stage: files as values, each with its origin. It knows nothing of settings or rules."""
