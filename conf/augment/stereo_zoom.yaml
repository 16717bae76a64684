# Depth: as `stereo`, after zooming in on a random part of each pair.
defaults: [stereo, _self_]

zoom:
  _target_: roadsweep.depth.module.ZoomPair
  most: 1.2 # the largest magnification
