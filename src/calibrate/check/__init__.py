"""What `calibrate check` and `calibrate replay --explain` say."""
