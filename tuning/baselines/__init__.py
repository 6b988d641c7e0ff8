"""The controllers that ours is compared with, learned from the same recordings."""
