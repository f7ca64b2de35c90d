"""What a scenario can set an expectation on, in a file for each part of a world."""
