"""Benchmarks. They run on the workstation and on the Pi."""
