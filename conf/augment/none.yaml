# Frames as they were recorded.
_target_: roadsweep.tasks.augment.Chain
