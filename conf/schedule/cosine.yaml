# The learning rate rises, then falls to zero at the run's end.
_target_: roadsweep.tasks.schedules.Cosine
warm_up: 0.05 # share of the run
