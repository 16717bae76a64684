"""Splits, windows, the frame cache and batches."""
