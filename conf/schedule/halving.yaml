# The learning rate halves twice, as in Godard et al.
_target_: roadsweep.training.budget.Halving
after: [0.6, 0.8] # shares of the run
