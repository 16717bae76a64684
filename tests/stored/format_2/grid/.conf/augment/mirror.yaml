# Steering: mirror half the windows.
_target_: roadsweep.training.augment.Chain
mirror:
  _target_: roadsweep.steering.module.MirrorDrive
