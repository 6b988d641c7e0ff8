"""Recordings: from CSV logs to evenly sampled runs."""
