"""Gaussian-process search. Every suggestion and every pruning decision is a function of the trials so far."""
