# @package _global_
# Our recipe for steering from one frame, which is the kind of model to drive a small car with.
defaults:
  - override /model: resnet_steering
  - override /augment: mirror_light
  - override /schedule: cosine

optimizer:
  lr: 0.0003
patience: null
trainer:
  max_epochs: 8
