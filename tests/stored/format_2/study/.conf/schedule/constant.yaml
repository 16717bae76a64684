# The learning rate never changes.
_target_: roadsweep.training.budget.Constant
