"""The last stage: findings weighed against the baseline and the waivers, and what is then reported."""
