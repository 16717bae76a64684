# The learning rate rises, then falls to zero at the run's end.
_target_: roadsweep.training.budget.Cosine
warm_up: 0.05 # share of the run
