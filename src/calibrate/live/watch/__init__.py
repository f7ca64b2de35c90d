"""`calibrate watch`: the daemon that keeps agents in tmux panes moving."""
