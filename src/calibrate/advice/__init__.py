"""What `calibrate suggest`, `backtest` and `health` say."""
