"""Learning dynamics models from runs."""
