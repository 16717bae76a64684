# @package _global_
# What every depth model trains with, after Godard et al. and Peng et al.
defaults:
  - override /data: synthetic_stereo
  - override /loss: stereo
  - override /augment: stereo
  - override /schedule: halving

task_name: depth
task:
  _target_: roadsweep.tasks.depth.DepthTask
optimizer:
  lr: 0.0001
trainer:
  max_epochs: 50
