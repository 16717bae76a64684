# Steering: mirror half the windows, and change the light in half.
defaults: [mirror, _self_]

light:
  _target_: roadsweep.training.augment.Relight
