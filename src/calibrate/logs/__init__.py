"""Readers: any supported log becomes check-ins, sessions and tool calls."""
