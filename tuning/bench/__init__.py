"""The parts of `softarm bench` that need the workstation's code."""
