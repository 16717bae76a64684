"""Grids and GP searches: a driver plans the runs, Hydra's launcher spreads them, and warm workers train them."""
