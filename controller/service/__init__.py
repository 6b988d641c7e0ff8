"""The robot service: its loop, its socket, and the commands that operate it."""
