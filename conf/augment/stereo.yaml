# Depth: mirror and swap half the pairs, and change the light in half, as in Godard et al.
_target_: roadsweep.tasks.augment.Chain
mirror:
  _target_: roadsweep.tasks.augment.MirrorPair
light:
  _target_: roadsweep.tasks.augment.Relight
