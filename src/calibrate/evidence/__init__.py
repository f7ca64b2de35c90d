"""The third stage: what healthy work needs, from logs or from a declared workload."""
