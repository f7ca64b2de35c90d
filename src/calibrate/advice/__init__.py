"""An estimator for each setting, verification by replay, and the deploy check."""
