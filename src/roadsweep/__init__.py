"""Tune and compare camera-based driving models, and trust the result."""
