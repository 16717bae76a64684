# @package _global_
# Our recipe for the lowest offline error from one frame. To drive a car, use steering_drive.
defaults:
  - override /model: resnet_steering
  - override /augment: mirror_light
  - override /schedule: cosine

optimizer:
  lr: 0.0003
patience: null
trainer:
  max_epochs: 8
