"""The production components. They read no clock, environment or random source, and do no I/O."""
