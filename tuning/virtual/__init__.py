"""The virtual rig: the simulated arm behind the real firmware."""
