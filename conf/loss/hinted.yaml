# @package _global_
# Depth: learn from semi-global matching of the training pairs.
loss:
  _target_: roadsweep.stereo.HintedLoss
data:
  hints: true
