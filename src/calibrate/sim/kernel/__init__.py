"""What every part of a simulated world runs on: time, faults, the supervisor's process and its alerts."""
