"""Traces: the formats that hold spans, what a span means, and the calls, sessions and tool calls that they make."""
