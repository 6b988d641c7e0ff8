"""The search for a controller, on Ray Tune."""
