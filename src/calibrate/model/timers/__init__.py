"""A user's own timers: what one is, the presets, the tree that they form, and the user's names for them."""
