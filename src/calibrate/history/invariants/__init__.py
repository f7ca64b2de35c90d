"""What must hold in every history, simulated or live, in a file for each part of a world."""
