"""Faster ways to compute what the networks define. Tests hold each to the plain formula, in values and gradients."""
