"""The real driver: tmux, NATS, SQLite, child processes and notifiers."""
