"""Finding the record that the agent in a pane keeps of itself, and following it."""
