"""Runs and sweeps as they are stored on disk."""
