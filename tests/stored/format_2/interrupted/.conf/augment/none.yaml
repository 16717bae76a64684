# Frames as they were recorded.
_target_: roadsweep.training.augment.Chain
