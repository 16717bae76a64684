# Steering: redraw each window from off the path, steering back; then mirror it, and disguise the camera.
_target_: roadsweep.training.augment.Chain
recovery:
  _target_: roadsweep.steering.driving.recovery.Recovery
  margins: ${oc.select:model.margins,[0.15,0.35]} # the redrawing's smeared edges stay within these
mirror:
  _target_: roadsweep.steering.module.MirrorDrive
grain:
  _target_: roadsweep.steering.driving.recovery.Grain
  strength: 1.4
shade:
  _target_: roadsweep.steering.driving.recovery.Shade
  strength: 0.3
light:
  _target_: roadsweep.training.augment.Relight
  probability: 1.0
  gamma: [0.67, 1.5]
  brightness: [0.8, 1.25]
