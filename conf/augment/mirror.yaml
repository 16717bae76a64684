# Steering: mirror half the windows.
_target_: roadsweep.tasks.augment.Chain
mirror:
  _target_: roadsweep.tasks.augment.MirrorDrive
