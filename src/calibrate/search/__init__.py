"""The fifth stage: one set of values that clears the findings."""
