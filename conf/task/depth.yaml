# @package _global_
# What every depth model trains with, after Godard et al. and Peng et al.
defaults:
  - override /data: synthetic_stereo
  - override /loss: stereo
  - override /augment: stereo
  - override /schedule: halving

task:
  _target_: roadsweep.depth.DepthTask
path_settings: [data.eval_root, data.eval_list, data.source.pair_list, data.calibration]
optimizer:
  lr: 0.0001
trainer:
  max_epochs: 50
