"""Simulated time for ordinary Python: its clocks, threads, locks and sockets. Nothing here knows of a model or a job.

Threads are real, and `scheduler` lets one run at a time. The other modules put stand-ins in place of whatever waits.
`world` switches them on for a run.
"""
