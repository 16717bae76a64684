# Depth: mirror and swap half the pairs, and change the light in half, as in Godard et al.
_target_: roadsweep.training.augment.Chain
mirror:
  _target_: roadsweep.depth.module.MirrorPair
light:
  _target_: roadsweep.training.augment.Relight
