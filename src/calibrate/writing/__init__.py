"""`suggest --write`: where each value takes effect, the edits that put it there, and the proof that they do."""
