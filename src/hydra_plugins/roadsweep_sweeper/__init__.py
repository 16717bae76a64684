"""roadsweep's sweepers, as Hydra finds them."""
