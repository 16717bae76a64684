# @package _global_
# Depth: learn from semi-global matching as well as from the images.
loss:
  _target_: roadsweep.stereo.HintedLoss
  alpha_hint: 1.0 # error in log disparity against the matcher
  alpha_ap: 1.0 # appearance
  alpha_ds: 0.5 # disparity smoothness
  mask_out_of_view: true
data:
  hints: true
