"""The SQLite store, which every live command shares."""
