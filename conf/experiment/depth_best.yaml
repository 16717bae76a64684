# @package _global_
# Our recipe for depth: an ImageNet encoder that also learns from a stereo matcher. No ground truth is used.
defaults:
  - override /model: resnet_depth
  - override /loss: hinted
  - override /schedule: cosine

data:
  height: 128
  width: 384
optimizer:
  lr: 0.001
trainer:
  max_epochs: 25
