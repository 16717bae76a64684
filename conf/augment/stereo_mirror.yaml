# Depth: mirror and swap half the pairs, and nothing else.
_target_: roadsweep.training.augment.Chain
mirror:
  _target_: roadsweep.depth.module.MirrorPair
