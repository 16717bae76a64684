# The learning rate never changes.
_target_: roadsweep.tasks.schedules.Constant
