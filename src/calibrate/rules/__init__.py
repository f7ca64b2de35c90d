"""The fourth stage: what is wrong with a model on its evidence. Each rule is a registered function."""
