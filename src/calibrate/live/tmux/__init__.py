"""Reading tmux panes, and typing into them."""
